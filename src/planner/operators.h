/*
 * Built-in operators that translations use, and that the server's headers do not name.
 */
#ifndef HS_PLANNER_OPERATORS_H
#define HS_PLANNER_OPERATORS_H

#define HS_INT8_EQUAL 410
#define HS_INT8_LESS 412
#define HS_INT8_GREATER 413
#define HS_INT8_MINUS 685
#define HS_FLOAT8_PLUS 591
#define HS_FLOAT8_MINUS 592
#define HS_FLOAT8_DIVIDE 593
#define HS_FLOAT8_TIMES 594
#define HS_FLOAT8_EQUAL 670
#define HS_FLOAT8_LESS_OR_EQUAL 673
#define HS_FLOAT8_LESS 672
#define HS_NUMERIC_EQUAL 1752
#define HS_NUMERIC_MINUS 1759
#define HS_NUMERIC_TIMES 1760
#define HS_NUMERIC_DIVIDE 1761

#endif
