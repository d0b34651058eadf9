#include "tensor/strided.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

namespace tenon {
namespace {

// A transposing copy works in squares of this side, so that both sides use whole cache lines.
constexpr int64_t square_side = 16;

template <class Word>
void copy_words(const Word* source, Word* target, Dims shape, std::array<Dims, 2> strides) {
  Dims& to = strides[0];
  Dims& from = strides[1];
  const size_t inner = shape.size() - 1;
  const size_t outer = inner - 1;
  for (size_t axis = 0; axis < outer; ++axis) {
    if (from[axis] != 1) continue;
    for (Dims* dims : {&shape, &to, &from}) std::swap((*dims)[axis], (*dims)[outer]);
  }
  const int64_t rows = shape[outer];
  const int64_t columns = shape[inner];
  const bool whole_rows = to[inner] == 1 && from[inner] == 1;
  const int64_t width = from[outer] == 1 ? square_side : columns;
  for_each_index<2>(axes_of(shape, 0, outer), {&to, &from}, [&](const auto& at) {
    for (int64_t top = 0; top < rows; top += square_side) {
      for (int64_t left = 0; left < columns; left += width) {
        const int64_t count = std::min(width, columns - left);
        for (int64_t row = top; row < std::min(rows, top + square_side); ++row) {
          Word* out = target + at[0] + row * to[outer] + left * to[inner];
          const Word* in = source + at[1] + row * from[outer] + left * from[inner];
          if (whole_rows) {
            std::memcpy(out, in, count * sizeof(Word));
          } else {
            const int64_t out_step = to[inner];
            const int64_t in_step = from[inner];
            for (int64_t i = 0; i < count; ++i) {
              std::memcpy(out + i * out_step, in + i * in_step, sizeof(Word));
            }
          }
        }
      }
    }
  });
}

}  // namespace

void simplify_loops(Dims& shape, std::span<Dims> strides, size_t least_rank) {
  std::array<size_t, max_rank> order{};
  size_t rank = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    size_t place = rank++;
    for (; place > 0 && std::abs(strides[0][order[place - 1]]) < std::abs(strides[0][axis]);
         --place) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }
  // Each merged loop keeps the strides of its innermost axis.
  Dims sizes;
  size_t kept = 0;
  for (size_t i = 0; i < rank; ++i) {
    const size_t axis = order[i];
    const bool merges = kept > 0 && std::all_of(strides.begin(), strides.end(), [&](const Dims& s) {
                          return s[order[kept - 1]] == s[axis] * shape[axis];
                        });
    if (merges) {
      sizes.back() *= shape[axis];
    } else {
      sizes.push_back(shape[axis]);
      ++kept;
    }
    order[kept - 1] = axis;
  }
  const size_t padding = least_rank > kept ? least_rank - kept : 0;
  shape = Dims::filled(padding, 1);
  for (const int64_t size : sizes) shape.push_back(size);
  for (Dims& old : strides) {
    Dims simplified = Dims::filled(padding, 0);
    for (size_t i = 0; i < kept; ++i) simplified.push_back(old[order[i]]);
    old = simplified;
  }
}

Dims broadcast_strides(const Dims& shape, const Dims& strides) {
  Dims result = strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) result[axis] = 0;
  }
  return result;
}

void copy_elements(const ConstTensorView& source, const TensorView& target) {
  if (target.size() == 0) return;
  Dims shape = target.shape;
  std::array strides{target.strides, source.strides};
  simplify_loops(shape, strides, 2);
  const auto copy_as = [&]<class Word>(Word) {
    copy_words(source.as<Word>(), target.as<Word>(), shape, strides);
  };
  switch (byte_width(target.type)) {
    case 1:
      return copy_as(std::uint8_t{});
    case 2:
      return copy_as(std::uint16_t{});
    case 4:
      return copy_as(std::uint32_t{});
    default:
      return copy_as(std::uint64_t{});
  }
}

}  // namespace tenon
