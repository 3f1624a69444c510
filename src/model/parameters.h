/*
 * What governs learning.
 */
#ifndef HS_MODEL_PARAMETERS_H
#define HS_MODEL_PARAMETERS_H

#define HS_MAX_RBS 1024

typedef enum HsMethod
{
	HS_ADAPTIVE,
	HS_LEAST_SQUARES,
	HS_SPLINE
} HsMethod;

typedef struct HsParameters
{
	int method; /* HsMethod */
	int rcr;    /* recomputation rate: new samples between refits */
	int itl;    /* initial training length: samples before the first fit */
	int rbs;    /* ring buffer size: samples kept */
} HsParameters;

#endif
