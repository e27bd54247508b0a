// The constants of <math.h> that a user's expression is likeliest to name.

#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_SQRT2 1.41421356237309504880
#define INFINITY f32_from_bits(0x7f800000u)
#define NAN f32_from_bits(0x7fc00000u)
