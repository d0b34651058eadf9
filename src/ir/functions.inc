// The scalar functions: TENON_FUNCTION(name, arity, family). This one list drives the IR, the
// interpreter, the SIMD kernels, the printers and the accuracy tests. Each name is also a function
// template in tenon/embed/formulas.inc, elementary.inc or transcendental.inc,
// except in the family `bitwise`.
//
// numeric: any type.  comparison: any type, and gives bool.  real: floats.  bitwise: integers.

TENON_FUNCTION(add, 2, numeric)
TENON_FUNCTION(subtract, 2, numeric)
TENON_FUNCTION(multiply, 2, numeric)
TENON_FUNCTION(divide, 2, numeric)
TENON_FUNCTION(modulo, 2, numeric)
TENON_FUNCTION(power, 2, numeric)
TENON_FUNCTION(minimum, 2, numeric)
TENON_FUNCTION(maximum, 2, numeric)
TENON_FUNCTION(negate, 1, numeric)
TENON_FUNCTION(absolute, 1, numeric)
TENON_FUNCTION(sign, 1, numeric)
TENON_FUNCTION(relu, 1, numeric)
TENON_FUNCTION(clip, 3, numeric)
TENON_FUNCTION(select, 3, numeric)

TENON_FUNCTION(equal, 2, comparison)
TENON_FUNCTION(less, 2, comparison)
TENON_FUNCTION(less_equal, 2, comparison)

TENON_FUNCTION(square_root, 1, real)
TENON_FUNCTION(round_down, 1, real)
TENON_FUNCTION(round_up, 1, real)
TENON_FUNCTION(round_even, 1, real)
TENON_FUNCTION(exp, 1, real)
TENON_FUNCTION(log, 1, real)
TENON_FUNCTION(tanh, 1, real)
TENON_FUNCTION(erf, 1, real)
TENON_FUNCTION(sin, 1, real)
TENON_FUNCTION(cos, 1, real)
TENON_FUNCTION(tan, 1, real)
TENON_FUNCTION(asin, 1, real)
TENON_FUNCTION(acos, 1, real)
TENON_FUNCTION(atan, 1, real)
TENON_FUNCTION(sinh, 1, real)
TENON_FUNCTION(cosh, 1, real)
TENON_FUNCTION(asinh, 1, real)
TENON_FUNCTION(acosh, 1, real)
TENON_FUNCTION(atanh, 1, real)
TENON_FUNCTION(sigmoid, 1, real)
TENON_FUNCTION(silu, 1, real)
TENON_FUNCTION(softplus, 1, real)
TENON_FUNCTION(softsign, 1, real)
TENON_FUNCTION(mish, 1, real)
TENON_FUNCTION(gelu, 1, real)
TENON_FUNCTION(gelu_tanh, 1, real)
TENON_FUNCTION(hard_swish, 1, real)
TENON_FUNCTION(hard_sigmoid, 3, real)
TENON_FUNCTION(leaky_relu, 2, real)
TENON_FUNCTION(elu, 2, real)

TENON_FUNCTION(bit_and, 2, bitwise)
TENON_FUNCTION(bit_or, 2, bitwise)
TENON_FUNCTION(bit_xor, 2, bitwise)
TENON_FUNCTION(shift_left, 2, bitwise)
TENON_FUNCTION(shift_right, 2, bitwise)

#undef TENON_FUNCTION
