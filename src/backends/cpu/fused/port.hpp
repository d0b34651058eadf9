// Moves samples between a caller's tensor, whatever its strides, and a tile.
#pragma once

#include "backends/cpu/fused/operations.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {

template <class T>
class Port {
 public:
  /// `shape` is that of one sample.
  Port(const TensorView& tensor, const sample::BatchAxis& batch, const Dims& shape, int64_t samples)
      : data_(tensor.as<T>()) {
    const auto add_loop = [&](int64_t size, int64_t stride) {
      if (size == 1) return;
      if (length_ > 1 && step_ != stride * size) {
        lines_ *= length_;
        outer_.push_back(std::exchange(length_, 1));
        outer_strides_.push_back(step_);
      }
      length_ *= size;
      step_ = stride;
    };
    for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
      const int64_t stride = tensor.strides[axis];
      if (axis == batch.axis) {
        sample_stride_ = stride * batch.inner;
        add_loop(shape[axis] / batch.inner, sample_stride_ * samples);
      }
      add_loop(axis == batch.axis ? batch.inner : shape[axis], stride);
    }
  }

  /// The samples from `first` as rows, if each is contiguous.
  std::optional<Rows<T>> as_rows(int64_t first) const {
    if (!outer_.empty() || step_ != 1) return std::nullopt;
    return Rows<T>{data_ + first * sample_stride_, sample_stride_};
  }

  /// The samples from `first`, if they are one run of memory, at `rate` samples for each step.
  Lookahead lookahead(int64_t first, double rate) const {
    const auto start = reinterpret_cast<std::uintptr_t>(data_);
    if (!outer_.empty() || step_ != 1 || sample_stride_ != length_) return {start, 0};
    const auto bytes = static_cast<std::uintptr_t>(length_ * sizeof(T));
    return {start + static_cast<std::uintptr_t>(first) * bytes,
            static_cast<std::uintptr_t>(std::min(64.0, rate * static_cast<double>(bytes) + 0.75))};
  }

  enum class Direction { in, out };

  void move(Direction direction, const DenseRoutines<T>& routines, Lanes lanes, Rows<T> buffer,
            int64_t first, int64_t count) const {
    const bool by_sample = lanes == Lanes::samples;
    Matrix tile{buffer.data, element_type_of<T>(), by_sample ? 1 : buffer.stride,
                by_sample ? buffer.stride : 1};
    for (int64_t line = 0; line < lines_; ++line) {
      const Matrix user{data_ + offset_at(outer_, outer_strides_, line) + first * sample_stride_,
                        element_type_of<T>(), sample_stride_, step_};
      const bool is_in = direction == Direction::in;
      copy_matrix(routines, is_in ? user : tile, is_in ? tile : user, count, length_);
      tile.data = static_cast<T*>(tile.data) + length_ * tile.column_stride;
    }
  }

 private:
  T* data_;
  int64_t sample_stride_ = 0;
  // A sample is lines of `length_` elements, `step_` apart, at the positions of the outer loops.
  int64_t lines_ = 1;
  int64_t length_ = 1;
  int64_t step_ = 1;
  Dims outer_;
  Dims outer_strides_;
};

}  // namespace tenon::cpu
