// What a value holds, if that is not a tensor of numbers. Before lowering, numbers are made to
// stand in for each such value. An operator that takes or gives one names a rule in its row.
#pragma once

#include <functional>

#include "onnx/model.hpp"

namespace tenon::ops {

using Strings = std::vector<std::string>;

/// docs/architecture.md says which numbers stand for each kind. `scores` are a ZipMap's. `codes` is
/// a stored tensor of a narrow type, which an operator that takes it gets as an ir::Dequantise.
enum class Kind { tensor, strings, narrow, sequence, optional, map, scores, codes };

/// The strings that some tensors can hold. Tensors that meet, as in a Concat, share one list.
class Classes {
 public:
  /// A run adds strings of its own to an open list.
  explicit Classes(bool is_open = false) : is_open_(is_open) {}

  const Strings& names() { return root().names_; }
  bool is_open() { return root().is_open_; }
  void add(const Strings& names);
  /// The longer list, which is usually a classifier's, keeps its positions.
  void join(Classes& other);
  /// A string that is not in the list joins an open one, and otherwise gets -1.
  std::vector<std::int64_t> positions_of(const Strings& names);

 private:
  Classes& root();

  bool is_open_;
  Strings names_;
  std::map<std::string, std::int64_t> positions_;
  Classes* joined_to_ = nullptr;
};

/// A null pointer to this stands for a tensor of numbers.
struct Contents {
  Kind kind;
  ElementType type = ElementType::undefined;  ///< A narrow type, or that of a map's keys.
  const Contents* item = nullptr;             ///< Of a sequence or an optional, or a map's values.
  Classes* classes = nullptr;                 ///< Of strings.
  Strings keys{};                             ///< Of each column of scores.
};
using ContentsList = std::vector<const Contents*>;

/// What a rule sees of its node. The node is refused for any operand that its rule does not take.
class RuleSite {
 public:
  virtual ~RuleSite() = default;

  /// A rule may change its attributes.
  virtual onnx::Node& node() = 0;
  /// Takes an operand of any kind.
  virtual const Contents* take(std::size_t position) = 0;
  /// Takes the operands [first, last), if they are tensors, and returns what they share.
  virtual const Contents* take_tensors(std::size_t first, std::size_t last) = 0;
  /// Refuses the node unless the operand is of this kind.
  virtual const Contents* require(std::size_t position, Kind kind) = 0;
  /// What a value holds that may be either of these.
  virtual const Contents* join(const Contents* a, const Contents* b) = 0;
  /// Walks the subgraph in an attribute, and returns what its outputs hold.
  virtual ContentsList walk(const std::string& attribute, const ContentsList& inputs) = 0;

  virtual const Contents* make(Contents contents) = 0;
  /// Strings from a list that is known before a run.
  virtual const Contents* make_strings(const Strings& names) = 0;
  /// What a value of a declared type holds. Its strings are those of the open list.
  virtual const Contents* make_declared(const onnx::ValueInfo& declared) = 0;
  const Contents* make_tensor(ElementType type) { return make_declared({"", "tensor", type}); }
  /// If these are strings, puts them in the open list, where a host operator finds them.
  const Contents* opened(const Contents* contents);

  /// A list is complete only when the whole model has been walked. `write` runs then.
  virtual void when_numbered(std::function<void()> write) = 0;
  /// Replaces an attribute of strings, if there is one, by another with their positions.
  void number_attribute(const std::string& name, const std::string& new_name,
                        const Contents* strings);
  virtual void refuse(const std::string& obstacle) = 0;
};

/// Returns what each of the node's outputs holds, in order. Outputs past the end hold numbers.
using Rule = ContentsList (*)(RuleSite&);

/// The rules that several files share. Any other stands beside its operator.
namespace rules {

/// Each output has elements of input 0.
ContentsList moved(RuleSite& site);
/// The output has elements of every input.
ContentsList joined(RuleSite& site);
/// The output has elements of every input but the first.
ContentsList selected(RuleSite& site);
/// The output is input 0, with elements of input 2.
ContentsList updated(RuleSite& site);
/// The output is input 0, of any kind.
ContentsList kept(RuleSite& site);
/// The outputs are numbers.
ContentsList only_read(RuleSite& site);
/// The same, for strings alone.
ContentsList compared(RuleSite& site);
/// Any operand may have a narrow type.
ContentsList decoded(RuleSite& site);
ContentsList linear_classifier(RuleSite& site);
ContentsList tree_classifier(RuleSite& site);

}  // namespace rules

/// Null if the node has no such attribute, or one of another type.
template <class T>
const T* attribute_of(const onnx::Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

/// Undefined unless the attribute names an element type.
ElementType type_named_by(const onnx::Node& node, const std::string& name);

/// Removes an attribute that holds a string, or a list or a tensor of them, and returns them.
std::optional<Strings> take_strings(onnx::Node& node, const std::string& name);

/// An int64 tensor of the positions of `names`.
std::shared_ptr<StoredTensor> numbered_tensor(Classes& list, const Strings& names,
                                              const Dims& shape);

}  // namespace tenon::ops
