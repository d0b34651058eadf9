// What the printed formulas ask of f32, and the functions that C++ takes from the C library. WGSL
// has these too, but lets its own be wrong in the third digit.

// WGSL has no literals for infinity and NaN, so they are made from their bits at run time.
fn with_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return with_bits(0x7F800000); }
fn not_a_number() -> f32 { return with_bits(0x7FC00000); }
fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7FFFFFFF) > 0x7F800000; }

// Floats are compared by their bits, because a device may flush subnormal numbers to zero and
// assume that there is no NaN. Trees need both: their "x < 0" is stored as "x <= the greatest
// negative number", which is subnormal, and their missing values are NaN.
fn are_ordered(a: f32, b: f32) -> bool { return !is_nan(a) & !is_nan(b); }
fn rank_of(x: f32) -> i32 {
  let bits = bitcast<i32>(x);
  return select(bits, -(bits & 0x7FFFFFFF), bits < 0);
}

// NVIDIA's compiler turns a comparison and a choice into a maximum, which drops a NaN.
fn at_least(x: f32, limit: f32) -> f32 { return select(x, limit, (x < limit) & !is_nan(x)); }
fn at_most(x: f32, limit: f32) -> f32 { return select(x, limit, (limit < x) & !is_nan(x)); }

fn with_sign_of(magnitude: f32, x: f32) -> f32 {
  return with_bits((bitcast<u32>(magnitude) & 0x7FFFFFFF) | (bitcast<u32>(x) & 0x80000000));
}
fn power_of_two(n: f32) -> f32 { return with_bits(u32(n + 127) << 23); }
fn exponent_of(x: f32) -> f32 { return f32(bitcast<u32>(x) >> 23) - 127; }
fn fraction_of(x: f32) -> f32 { return with_bits((bitcast<u32>(x) & 0x7FFFFF) | 0x3F800000); }

fn to_float32(x: f32) -> f32 { return x; }

fn to_float16(x: f32) -> f32 {
  let exponent = clamp(exponent_of(abs(x)), -14, 15);
  let nearest = round(x * power_of_two(10 - exponent)) * power_of_two(exponent - 10);
  return select(nearest, with_sign_of(infinity(), x), abs(nearest) >= 65536);
}

fn to_bfloat16(x: f32) -> f32 {
  let bits = bitcast<u32>(x);
  return select(with_bits((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000), x, is_nan(x));
}

fn word_of(x: f32) -> u32 { return u32(i32(select(0, x, abs(x) < 0x1p31f))); }

// Philox2x32-10. WGSL has no wide product, so its upper word is made from halves.
fn plain_random_bits(first: f32, second: f32, key: f32) -> f32 {
  var left = word_of(first);
  var right = word_of(second);
  for (var turn = 0u; turn < 10; turn++) {
    let low = left & 0xFFFF;
    let high = left >> 16;
    let middle = high * 0xD193 + ((low * 0xD193) >> 16);
    let upper = high * 0xD256 + (middle >> 16) + ((low * 0xD256 + (middle & 0xFFFF)) >> 16);
    let lower = left * 0xD256D193u;
    left = upper ^ (word_of(key) + turn * 0x9E3779B9u) ^ right;
    right = lower;
  }
  return f32(left >> 8);
}

// Long division, in which every subtraction is exact.
fn plain_modulo(a: f32, b: f32) -> f32 {
  if (b == 0 || exponent_of(abs(a)) > 127 || is_nan(b)) { return not_a_number(); }
  var rest = abs(a);
  for (var n = exponent_of(rest); n >= max(exponent_of(abs(b)), -126) && rest >= abs(b); n -= 1) {
    let multiple = fraction_of(b) * power_of_two(n);
    if (multiple <= rest) { rest -= multiple; }
  }
  return with_sign_of(rest, a);
}

fn plain_power(a: f32, b: f32) -> f32 {
  let is_whole = b == floor(b);
  // Every whole power that float32 holds exactly is within this range, so it comes out exact.
  if (is_whole && abs(b) <= 128) {
    var product = 1f;
    var square = a;
    for (var bits = u32(abs(b)); bits > 0; bits >>= 1) {
      if ((bits & 1) == 1) { product *= square; }
      square *= square;
    }
    return select(product, 1 / product, b < 0);
  }
  if (a < 0 && !is_whole && exponent_of(abs(a)) <= 127) { return not_a_number(); }
  let magnitude = select(real_exp(b * real_log(abs(a))), 1, abs(a) == 1);
  return select(magnitude, with_sign_of(magnitude, a), is_whole && b * 0.5 != floor(b * 0.5));
}

const quarter_turn = 1.5707963267948966;

// The upper 32 bits of a * b.
fn high_product(a: u32, b: u32) -> u32 {
  let middle = (a >> 16) * (b & 0xFFFF) + (((a & 0xFFFF) * (b & 0xFFFF)) >> 16);
  let other = (a & 0xFFFF) * (b >> 16) + (middle & 0xFFFF);
  return (a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16);
}

// The fraction of a whole turn that an angle above 1/2 leaves, as its first 32 bits and the next.
// It multiplies the angle's digits by those bits of 1 / (2 pi) that matter at its exponent.
fn turn_of(angle: f32) -> vec2u {
  var bits = array(0u, 0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770, 0x36D8A566, 0x4F10E410,
                   0x7F9458EA);
  let first = u32(exponent_of(angle) + 9);
  let word = first / 32;
  let shift = vec3u(first % 32);
  let words = vec4u(bits[word], bits[word + 1], bits[word + 2], bits[word + 3]);
  let factor = (words.xyz << shift) | ((words.yzw >> vec3u(1)) >> (31 - shift));
  let digits = (bitcast<u32>(angle) & 0x7FFFFF) | 0x800000;
  let low = digits * factor.y + high_product(digits, factor.z);
  let carry = u32(low < digits * factor.y);
  return vec2u(digits * factor.x + high_product(digits, factor.y) + carry, low);
}

// (cos x, sin x), by Taylor's series about the nearest quarter of a turn.
fn on_circle(x: f32) -> vec2f {
  if (exponent_of(abs(x)) > 127) { return vec2f(not_a_number()); }
  var r = abs(x);
  var quarters = 0u;
  if (r > 0.75) {
    let turn = turn_of(r);
    quarters = (turn.x + 0x20000000) >> 30;
    r = (f32(i32(turn.x - (quarters << 30))) + f32(turn.y) * 0x1p-32f) * (quarter_turn * 0x1p-30);
  }
  let z = r * r;
  let c = 1 - z / 2 * (1 - z / 12 * (1 - z / 30 * (1 - z / 56 * (1 - z / 90))));
  let s = r * (1 - z / 6 * (1 - z / 20 * (1 - z / 42 * (1 - z / 72))));
  let point = select(vec2f(c, s), vec2f(-s, c), (quarters & 1) != 0) * select(1f, -1, quarters > 1);
  return vec2f(point.x, point.y * with_sign_of(1, x));
}
fn plain_cos(x: f32) -> f32 { return on_circle(x).x; }
fn plain_sin(x: f32) -> f32 { return on_circle(x).y; }
fn plain_tan(x: f32) -> f32 {
  let point = on_circle(x);
  return point.y / point.x;
}

// The angle of (x, y), where neither is negative, by Taylor's series about 0, pi / 4 or pi / 2.
fn angle_of(x: f32, y: f32) -> f32 {
  let ratio = min(x, y) / max(x, y);
  let is_steep = ratio > 0.41421356;
  let r = select(ratio, (ratio - 1) / (ratio + 1), is_steep);
  var series = 0f;
  for (var n = 17f; n > 0; n -= 2) { series = 1 / n - r * r * series; }
  let angle = select(0, quarter_turn / 2, is_steep) + r * series;
  return select(select(angle, quarter_turn - angle, y > x), not_a_number(), is_nan(x + y));
}
fn plain_atan(x: f32) -> f32 { return with_sign_of(angle_of(1, abs(x)), x); }
fn plain_asin(x: f32) -> f32 { return with_sign_of(angle_of(sqrt((1 - x) * (1 + x)), abs(x)), x); }
fn plain_acos(x: f32) -> f32 {
  let angle = angle_of(abs(x), sqrt((1 - x) * (1 + x)));
  return select(angle, 2 * quarter_turn - angle, x < 0);
}

fn plain_cosh(x: f32) -> f32 {
  let root = real_exp(abs(x) / 2);
  return 0.5 * root * root + 0.5 * real_exp(-abs(x));
}
fn plain_sinh(x: f32) -> f32 { return real_tanh(x) * plain_cosh(x); }

// log(1 + u), which keeps the digits of a small u.
fn log_of_one_plus(u: f32) -> f32 {
  let s = u / (2 + u);
  let z = s * s;
  return select(real_log(1 + u), 2 * s * (1 + z * (1.0 / 3 + z * (0.2 + z / 7))), abs(u) < 0.25);
}
const log_of_two = 0.6931471805599453;
fn plain_asinh(x: f32) -> f32 {
  let a = abs(x);
  let near = log_of_one_plus(a + a * a / (1 + sqrt(1 + a * a)));
  return with_sign_of(select(near, real_log(a) + log_of_two, a > 4096), x);
}
fn plain_acosh(x: f32) -> f32 {
  if (x < 1) { return not_a_number(); }
  let near = log_of_one_plus(x - 1 + sqrt((x - 1) * (x + 1)));
  return select(near, real_log(x) + log_of_two, x > 4096);
}
fn plain_atanh(x: f32) -> f32 { return 0.5 * (log_of_one_plus(x) - log_of_one_plus(-x)); }

// WGSL lets a quotient and a root be a few units in the last place off. A result that is a whole
// number must be exact, or a Floor or a Cast after it would be one too low.
fn quotient_of(a: f32, b: f32) -> f32 {
  let quotient = a / b;
  let whole = round(quotient);
  return select(quotient, whole, (whole * b == a) & (round(b) == b) & (abs(a) < 0x1p24));
}

fn root_of(x: f32) -> f32 {
  let root = sqrt(x);
  let whole = round(root);
  return select(root, whole, (whole * whole == x) & (x < 0x1p24));
}
