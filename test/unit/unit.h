/*
 * Unit tests of the code that knows nothing of PostgreSQL.
 *
 * Each .c file here is a program, linked with src/engine and src/model. It runs the test named by
 * its argument, or all of them; test_unit.py runs and counts each on its own.
 */
#ifndef HS_TEST_UNIT_H
#define HS_TEST_UNIT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_UNIT_TESTS 256

static struct
{
	const char *name;
	void (*run)(void);
} unit_tests[MAX_UNIT_TESTS];
static int unit_test_count;

#define TEST(test)                                                                                 \
	static void test_##test(void);                                                                 \
	__attribute__((constructor)) static void register_##test(void)                                 \
	{                                                                                              \
		unit_tests[unit_test_count].name = #test;                                                  \
		unit_tests[unit_test_count++].run = test_##test;                                           \
	}                                                                                              \
	static void test_##test(void)

#define CHECK(condition) ((condition) ? (void) 0 : unit_fail(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void
unit_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
	exit(EXIT_FAILURE);
}

int
main(int argc, char **argv)
{
	int ran = 0;

	for (int i = 0; i < unit_test_count; i++)
	{
		if (argc > 1 && strcmp(argv[1], unit_tests[i].name) != 0)
			continue;
		unit_tests[i].run();
		ran++;
	}
	CHECK(ran > 0);
	return EXIT_SUCCESS;
}

#endif
