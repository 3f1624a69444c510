/*
 * Why queries stay on stock: for the view `declined`, and for why().
 */
#ifndef HS_MONITOR_DECLINED_H
#define HS_MONITOR_DECLINED_H

typedef enum HsCause
{
	HS_CAUSE_UNSUPPORTED,
	HS_CAUSE_TOO_CHEAP,
	HS_CAUSE_MODEL,
	HS_CAUSE_GAVE_UP,
	HS_CAUSE_SETTING, /* these two only why() shows */
	HS_CAUSE_NONE
} HsCause;

extern void hs_declined_init(void);
extern void hs_declined_reset(void);

/* `detail` must hold none of the query's constants. `cost` is the planner's. */
extern void hs_note_cause(uint64 query_id, HsCause cause, const char *detail, double cost);

/* Is why() asking? Then a plan that is only explained has its causes noted too. */
extern bool hs_is_asked_why(void);

#endif
