#pragma once
// The functions are built in, and come from libdevice.
#define INFINITY HWGEN_INFINITY
#define HUGE_VALF HWGEN_INFINITY
#define HUGE_VAL ((double)HWGEN_INFINITY)
#define NAN HWGEN_NAN
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

// In C these take doubles, where C++ would choose an overload for a float.
#ifdef HWGEN_C
#define acos(x) acos((double)(x))
#define acosh(x) acosh((double)(x))
#define asin(x) asin((double)(x))
#define asinh(x) asinh((double)(x))
#define atan(x) atan((double)(x))
#define atanh(x) atanh((double)(x))
#define cbrt(x) cbrt((double)(x))
#define ceil(x) ceil((double)(x))
#define cos(x) cos((double)(x))
#define cosh(x) cosh((double)(x))
#define erf(x) erf((double)(x))
#define erfc(x) erfc((double)(x))
#define exp(x) exp((double)(x))
#define exp2(x) exp2((double)(x))
#define expm1(x) expm1((double)(x))
#define fabs(x) fabs((double)(x))
#define floor(x) floor((double)(x))
#define lgamma(x) lgamma((double)(x))
#define llrint(x) llrint((double)(x))
#define llround(x) llround((double)(x))
#define log(x) log((double)(x))
#define log10(x) log10((double)(x))
#define log1p(x) log1p((double)(x))
#define log2(x) log2((double)(x))
#define logb(x) logb((double)(x))
#define lrint(x) lrint((double)(x))
#define lround(x) lround((double)(x))
#define nearbyint(x) nearbyint((double)(x))
#define rint(x) rint((double)(x))
#define round(x) round((double)(x))
#define sin(x) sin((double)(x))
#define sinh(x) sinh((double)(x))
#define sqrt(x) sqrt((double)(x))
#define tan(x) tan((double)(x))
#define tanh(x) tanh((double)(x))
#define tgamma(x) tgamma((double)(x))
#define trunc(x) trunc((double)(x))
#define atan2(x, y) atan2((double)(x), (double)(y))
#define copysign(x, y) copysign((double)(x), (double)(y))
#define fdim(x, y) fdim((double)(x), (double)(y))
#define fmax(x, y) fmax((double)(x), (double)(y))
#define fmin(x, y) fmin((double)(x), (double)(y))
#define fmod(x, y) fmod((double)(x), (double)(y))
#define hypot(x, y) hypot((double)(x), (double)(y))
#define nextafter(x, y) nextafter((double)(x), (double)(y))
#define pow(x, y) pow((double)(x), (double)(y))
#define remainder(x, y) remainder((double)(x), (double)(y))
#define fma(x, y, z) fma((double)(x), (double)(y), (double)(z))
#define ldexp(x, n) ldexp((double)(x), n)
#define scalbn(x, n) scalbn((double)(x), n)
#endif
