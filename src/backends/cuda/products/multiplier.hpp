// What matrix products and convolutions share: the epilogue, the weights and the choice of kernel.
#pragma once

#include "backends/cuda/products/following_norm.hpp"
#include "backends/cuda/products/product_weights.hpp"
#include "backends/cuda/products/tiling.hpp"

namespace tenon::cuda {

Arithmetic arithmetic_of(const Device& device);

/// The 16-bit type to which the node rounds its operands, if it does.
ElementType half_of_product(const Request& request);

/// A node's epilogue and the types of its tensors, as finish.cuh takes them.
struct Epilogue {
  explicit Epilogue(const Request& request);

  int extra_count;
  std::string preamble;
  std::string text;  ///< For people.
};

/// The layouts of a, b and the bias, followed by those of the epilogue's operands.
std::vector<Layout> product_layouts(const Request& request, Layout a, Layout b);

/// Launches the kernels that make one node's product.
class Multiplier {
 public:
  Multiplier(const Request& request, AsMatrices as_matrices, MergedGroups merged = {});

  /// For people.
  std::string settings() const;
  const ProductWeights& weights() const { return weights_; }
  /// As in `Choice`.
  std::optional<ir::NodeId> follower() const {
    return norm_ ? std::optional(norm_->id()) : std::nullopt;
  }

  /// Chooses the kernel and its tiling, and launches it. With a spatial rank of zero, `a` is a
  /// plain matrix.
  void launch(const Launch& launch, const Stack& stack, int spatial_rank,
              ProductArguments arguments) const;

 private:
  void launch_tiles(const Launch& launch, const Stack& stack, const ProductShape& shape,
                    ProductArguments& arguments) const;
  /// Returns whether it applied the norm.
  bool launch_half_tiles(const Launch& launch, const Stack& stack, const ProductShape& shape,
                         ProductArguments& arguments) const;
  void launch_few_rows(const Launch& launch, const Stack& stack, ProductArguments& arguments) const;
  void launch_sum(const Launch& launch, const Stack& stack, ProductArguments& arguments) const;

  Architecture architecture_;
  bool is_totalled_;
  Arithmetic arithmetic_;
  ElementType half_;
  bool merges_groups_;
  Epilogue epilogue_;
  ProductWeights weights_;
  std::optional<FollowingNorm> norm_;
  Routine whole_;
  Routine parts_;  // It has no epilogue, so that more nodes share its machine code.
  Routine half_whole_;
  Routine half_parts_;
  Routine sum_parts_;
  Routine few_rows_;
};

}  // namespace tenon::cuda
