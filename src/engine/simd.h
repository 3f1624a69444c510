/*
 * Hot loops are plain C, compiled once for each instruction set and chosen when the library loads.
 */
#ifndef HS_ENGINE_SIMD_H
#define HS_ENGINE_SIMD_H

/* The sanitizers are not yet set up when the loader makes the choice. */
#if !defined(__x86_64__) || defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define HS_SIMD
#elif __GNUC__ >= 12
#define HS_SIMD __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define HS_SIMD __attribute__((target_clones("avx2", "default")))
#endif

/* Runs the statement with `Code` as the unsigned type of that width, which is not 0. */
#define HS_WITH_CODE_TYPE(width, ...)                                                              \
	switch (width)                                                                                 \
	{                                                                                              \
		case 1:                                                                                    \
		{                                                                                          \
			typedef uint8_t Code;                                                                  \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
		break;                                                                                     \
		case 2:                                                                                    \
		{                                                                                          \
			typedef uint16_t Code;                                                                 \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
		break;                                                                                     \
		case 4:                                                                                    \
		{                                                                                          \
			typedef uint32_t Code;                                                                 \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
		break;                                                                                     \
		default:                                                                                   \
		{                                                                                          \
			typedef uint64_t Code;                                                                 \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
		break;                                                                                     \
	}

#define HS_CACHE_LINE 64

#define HS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HS_DIVIDE_UP(a, b) (((a) + (b) -1) / (b))

/* The bits needed to hold 0 to `most`. */
static inline int
hs_bit_width(unsigned long long most)
{
	return most ? 64 - __builtin_clzll(most) : 0;
}

#endif
