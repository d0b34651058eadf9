// Class labels that are strings. Before lowering, each string becomes its position in a list of
// classes. An operator that takes or gives strings names one of the rules below in its row.
#pragma once

#include <functional>

#include "onnx/model.hpp"

namespace tenon::ops {

using Strings = std::vector<std::string>;

/// The strings that some tensors can hold. Tensors that meet, as in a Concat, share one list.
class Classes {
 public:
  const Strings& names() { return root().names_; }
  void add(const Strings& names);
  /// The longer list, which is usually a classifier's, keeps its positions.
  void join(Classes& other);
  /// -1 for a string that is not in the list.
  std::vector<std::int64_t> positions_of(const Strings& names);

  /// For a value that is a map, the type of its keys, and the key of each column of its tensor.
  ElementType key_type = ElementType::undefined;
  Strings keys;

 private:
  Classes& root();

  Strings names_;
  std::map<std::string, std::int64_t> positions_;
  Classes* joined_to_ = nullptr;
};

/// The list of each of several values, or null for one that holds numbers.
using ClassLists = std::vector<Classes*>;

/// What a rule sees of its node.
class LabelledNode {
 public:
  virtual ~LabelledNode() = default;

  /// A rule may change its attributes.
  virtual onnx::Node& node() = 0;
  /// Lets inputs [first, last) be strings, and returns the list that they share. Null if they are
  /// numbers. A node is refused for any string that its rule does not take.
  virtual Classes* take(std::size_t first, std::size_t last) = 0;
  /// The lists of the outputs of the node's subgraphs, without the first `skipped` of each.
  virtual ClassLists subgraph_outputs(std::size_t skipped) = 0;
  virtual Classes* new_list(const Strings& names) = 0;
  /// A list is complete only when the whole model has been walked. `write` runs then.
  virtual void when_numbered(std::function<void()> write) = 0;
  virtual void refuse(const std::string& obstacle) = 0;
};

/// Returns a list for each of the node's outputs, in order. Outputs past the end hold numbers.
using LabelRule = ClassLists (*)(LabelledNode&);

namespace labels {

/// Each output has elements of input 0.
ClassLists moved(LabelledNode& site);
/// The output has elements of every input.
ClassLists joined(LabelledNode& site);
/// The output has elements of every input but the first.
ClassLists selected(LabelledNode& site);
/// The outputs are numbers.
ClassLists only_read(LabelledNode& site);
ClassLists subgraph_outputs(LabelledNode& site);
ClassLists loop_outputs(LabelledNode& site);
ClassLists cast(LabelledNode& site);
ClassLists constant(LabelledNode& site);
ClassLists linear_classifier(LabelledNode& site);
ClassLists tree_classifier(LabelledNode& site);
ClassLists encoder(LabelledNode& site);
ClassLists zip_map(LabelledNode& site);

}  // namespace labels

/// An int64 tensor of the positions of `names`.
std::shared_ptr<StoredTensor> numbered_tensor(Classes& list, const Strings& names,
                                              const Dims& shape);

}  // namespace tenon::ops
