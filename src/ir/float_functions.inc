// The rows of functions.inc that take floats: TENON_FLOAT_FUNCTION(name, arity, family).

#define TENON_numeric TENON_FLOAT_FUNCTION
#define TENON_comparison TENON_FLOAT_FUNCTION
#define TENON_real TENON_FLOAT_FUNCTION
#define TENON_bitwise(name, arity, family)
#define TENON_FUNCTION(name, arity, family) TENON_##family(name, arity, family)
#include "ir/functions.inc"
#undef TENON_numeric
#undef TENON_comparison
#undef TENON_real
#undef TENON_bitwise
#undef TENON_FLOAT_FUNCTION
