// A layer norm of a 16-bit product's rows, which the product's kernel may apply to its tiles.
#pragma once

#include "backends/cuda/kernels.hpp"
#include "backends/cuda/products/device/product_arguments.cuh"

namespace tenon::cuda {

class FollowingNorm {
 public:
  /// The first norm of the node's result, if a tile could hold a whole row.
  static std::optional<FollowingNorm> of(const Request& product);

  ir::NodeId id() const { return id_; }
  ElementType type() const { return type_; }
  Norm kind() const { return kind_; }
  /// Whether nothing else reads the product.
  bool is_sole_reader() const { return is_sole_reader_; }

  /// The product's launch has the norm as its second result.
  NormArguments arguments(const Launch& launch) const;
  /// As a kernel of its own, after a product that did not apply it.
  void run(const Launch& launch) const;

 private:
  FollowingNorm(const Request& norm, ir::NodeId id, bool is_sole_reader);

  ir::NodeId id_;
  ElementType type_;
  Norm kind_;
  bool is_sole_reader_;
  std::array<prepare::Object, 3> constants_;  // The scale, the bias and epsilon.
  std::unique_ptr<plan::Kernel> alone_;
};

}  // namespace tenon::cuda
