/*
 * The planner's hooks.
 */
#ifndef HS_PLANNER_PLANNER_H
#define HS_PLANNER_PLANNER_H

extern void hs_planner_init(void);

#endif
