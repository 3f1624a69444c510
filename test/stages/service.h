/*
 * The service on a thread of the test's own process, where a sanitizer or a debugger sees it.
 */
#ifndef HS_TEST_STAGES_SERVICE_H
#define HS_TEST_STAGES_SERVICE_H

#include "engine/wire.h"

#ifdef __cplusplus
extern "C"
{
#endif

	typedef struct TestService
	{
		char socket_path[64];
		HsBoard *board;
	} TestService;

	extern void start_test_service(TestService *service, int64_t memory_mb);
	extern void stop_test_service(void);

#ifdef __cplusplus
}
#endif

#endif
