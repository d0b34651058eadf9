// A small array of fixed shape, which lives on the stack of a host or a device.
//
// Models from every release share this one type, so it never changes in a way that they could
// notice, and it has an include guard that all its copies share.
#ifndef TENON_SARRAY_HPP
#define TENON_SARRAY_HPP

#if defined(__CUDACC__) || defined(__HIPCC__)
#define TENON_SARRAY_INLINE __host__ __device__ inline __attribute__((always_inline))
#else
#define TENON_SARRAY_INLINE inline __attribute__((always_inline))
#endif

namespace tenon {

/// Contiguous and row-major. Like a C array it starts uninitialised, unless braces follow it.
/// It has no static data, which would keep g++ 12 from mapping it to an OpenMP target.
template <class T, int... extents>
struct SArray {
  using value_type = T;

  T elements[(extents * ...)];

  template <class... Indices>
  TENON_SARRAY_INLINE constexpr T& operator()(Indices... indices) {
    return elements[position_of(indices...)];
  }
  template <class... Indices>
  TENON_SARRAY_INLINE constexpr const T& operator()(Indices... indices) const {
    return elements[position_of(indices...)];
  }
  TENON_SARRAY_INLINE constexpr T& operator[](int position) { return elements[position]; }
  TENON_SARRAY_INLINE constexpr const T& operator[](int position) const {
    return elements[position];
  }

  TENON_SARRAY_INLINE static constexpr int rank() { return sizeof...(extents); }
  TENON_SARRAY_INLINE static constexpr int size() { return (extents * ...); }
  TENON_SARRAY_INLINE static constexpr int extent(int axis) {
    const int all[] = {extents...};
    return all[axis];
  }
  TENON_SARRAY_INLINE constexpr T* data() { return elements; }
  TENON_SARRAY_INLINE constexpr const T* data() const { return elements; }
  TENON_SARRAY_INLINE constexpr T* begin() { return elements; }
  TENON_SARRAY_INLINE constexpr const T* begin() const { return elements; }
  TENON_SARRAY_INLINE constexpr T* end() { return elements + size(); }
  TENON_SARRAY_INLINE constexpr const T* end() const { return elements + size(); }

  template <class... Indices>
  TENON_SARRAY_INLINE static constexpr int position_of(Indices... indices) {
    static_assert(sizeof...(indices) == sizeof...(extents),
                  "an SArray takes one index for each axis");
    int position = 0;
    ((position = position * extents + static_cast<int>(indices)), ...);
    return position;
  }
};

}  // namespace tenon

#undef TENON_SARRAY_INLINE
#endif
