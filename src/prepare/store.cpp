#include "prepare/store.hpp"

#include "ir/interpreter.hpp"

namespace tenon::prepare {

Object Store::constant(const ir::Graph& graph, ir::NodeId id) {
  return packed(graph, id, "", [](const Tensor& value) { return value; });
}

Object Store::packed(const ir::Graph& graph, ir::NodeId id, const std::string& packing,
                     FunctionRef<Tensor(const Tensor&)> pack) {
  const std::lock_guard lock(mutex_);
  if (objects_.size() > sweep_at_) {
    std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * objects_.size();
  }
  std::weak_ptr<const Tensor>& entry = objects_[{graph[id].digest, packing}];
  if (Object object = entry.lock()) return object;
  auto object = std::make_shared<const Tensor>(pack(ir::evaluate_constant(graph, id)));
  check_budget(object->byte_size());
  entry = object;
  return object;
}

void Store::check_budget(std::size_t more) {
  if (!budget_) return;
  std::size_t total = more;
  for (const auto& [key, entry] : objects_) {
    if (const Object object = entry.lock()) total += object->byte_size();
  }
  if (total > *budget_) {
    fail_input("the prepared weights need at least {} bytes, but the memory budget is {}", total,
               *budget_);
  }
}

}  // namespace tenon::prepare
