// How to compute some constants of a graph from stored tensors, without keeping the graph.
#pragma once

#include "ir/graph.hpp"

namespace tenon::prepare {

using Source = std::shared_ptr<const StoredTensor>;

/// Computes one constant node.
using Folder = void (*)(const ir::Node&, std::span<const TensorView> operands,
                        const TensorView& result);
void fold_by_interpreter(const ir::Node& node, std::span<const TensorView> operands,
                         const TensorView& result);

class Recipe {
 public:
  /// The values of the roots, and the memory that they are in.
  struct Values {
    std::vector<TensorView> views;
    std::vector<Tensor> owners;
  };

  Recipe(const ir::Graph& graph, std::span<const ir::NodeId> roots);
  /// A stored tensor as it is.
  explicit Recipe(const Source& tensor);

  /// A digest of the recipe's structure. The stored values do not affect it.
  const Digest& digest() const { return digest_; }
  /// In an order that depends on nothing but the digest.
  const std::vector<Source>& sources() const { return sources_; }
  /// The name of the recipe's largest stored tensor, or of its first root if it has none.
  const std::string& name() const { return name_; }
  /// Whether its one value is a stored tensor as it is.
  bool is_plain() const { return graph_.size() == 1 && !sources_.empty(); }
  /// Whether its first value gets row-major memory of its own.
  bool owns_value() const;

  /// An upper bound on the memory that the sources and `evaluate` take together.
  size_t work_bytes() const;
  /// What row-major copies of the values that are views would take.
  size_t viewed_bytes() const;
  /// `elements` are those of `sources()`. A view of a tensor, such as a transpose, copies nothing,
  /// so the values may have any strides.
  Values evaluate(std::span<const Tensor> elements, Folder fold) const;

 private:
  ir::Graph graph_;
  Digest digest_;
  std::vector<Source> sources_;
  std::string name_;
};

/// An uninitialised tensor. If it is large, freeing it returns its pages to the system at once.
Tensor new_tensor(ElementType type, const Dims& shape);

inline std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.view().as<char>(), tensor.byte_size()};
}

}  // namespace tenon::prepare
