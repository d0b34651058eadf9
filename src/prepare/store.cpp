// Declaring a plan's objects. store_progress.cpp starts their loads, and waits for them.
#include "prepare/store.hpp"

#include <bit>
#include <utility>

#include "ir/interpreter.hpp"
#include "prepare/loading/residency.hpp"

namespace tenon::prepare {
namespace {

// Shapes, indices and scalars that are in memory already are not worth a task.
constexpr size_t most_immediate_bytes = 4096;

Packing as_it_is(const ir::Node& node) {
  return {.type = node.type.element, .shape = ir::evaluate(node.type.shape)};
}

}  // namespace

struct Store::Planning {
  std::shared_ptr<PlanWeights> plan_weights;
  std::shared_ptr<Manifest> manifest = std::make_shared<Manifest>();
  /// The Prepared behind each declared object. Null for an object that was made immediately.
  std::map<Object, std::shared_ptr<Prepared>> publishers;
  std::vector<Object> declared;
};

void Table::check(size_t start, size_t length) const {
  if (!prepared_->unchecked_entry->check(start, length)) residency_.check_table(prepared_);
}

std::shared_ptr<PlanWeights> Store::plan(FunctionRef<void()> build) {
  // Expired plans are removed only when the number of plans is a power of two, so that a model of
  // many stages takes linear time.
  const auto forget_old_plans = [this] {
    const std::lock_guard lock(plans_mutex_);
    if (!std::has_single_bit(plans_.size())) return false;
    std::erase_if(plans_, [](const auto& plan_weights) { return plan_weights.expired(); });
    return true;
  };
  Planning planning{std::make_shared<PlanWeights>(residency_)};
  {
    const std::lock_guard lock(mutex_);
    if (forget_old_plans())
      std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
    const auto close = [](Store* store) { store->planning_ = nullptr; };
    const std::unique_ptr<Store, decltype(close)> closing(this);
    planning_ = &planning;
    build();
    for (const auto& object : planning.plan_weights->objects()) {
      if (!object->manifest) object->manifest = planning.manifest;
      for (const Source& tensor : object->recipe.sources()) {
        planning.manifest->add(*tensor);
        residency_->context().sources.mark(*tensor, ReadState::pending);
      }
    }
    planning.manifest->freeze();
  }
  residency_->enroll(*planning.plan_weights);
  {
    const std::lock_guard lock(plans_mutex_);
    plans_.push_back(planning.plan_weights);
  }
  begin(*planning.plan_weights);
  return planning.plan_weights;
}

Object Store::declare(const ir::Graph& graph, ir::NodeId id) {
  return declare(Recipe(graph, {&id, 1}), as_it_is(graph[id]), false);
}

Object Store::declare(const ir::Graph& graph, std::span<const ir::NodeId> ids, Packing packing) {
  if (packing.layout.empty() != (packing.pack == nullptr)) {
    fail_system("the packing of {} needs both a layout and a function, or neither",
                in_quotes(graph[ids[0]].name));
  }
  return declare(Recipe(graph, ids), std::move(packing), false);
}

std::optional<Table> Store::declare_table(const ir::Graph& graph, ir::NodeId id) {
  const auto* stored = graph[id].as<ir::Stored>();
  if (stored == nullptr || !stored->tensor->source() ||
      stored->tensor->byte_size() < fewest_mapped_bytes) {
    return std::nullopt;
  }
  const Object object = declare(Recipe(graph, {&id, 1}), as_it_is(graph[id]), true);
  return Table(*residency_, planning_->publishers.at(object));
}

Object Store::declare(Recipe recipe, Packing packing, bool is_table) {
  if (planning_ == nullptr) fail_system("objects can be declared only while a plan is built");
  const std::string device = packing.placement ? packing.placement->device : "host";
  const Key key{recipe.digest(), formatted("{} {} {}", device, packing.isa, packing.layout),
                is_table};
  std::shared_ptr<Prepared> prepared = objects_[key].lock();
  if (prepared) {
    const Packing& first = prepared->packing;
    if (first.type != packing.type || first.shape != packing.shape ||
        first.pack.target_type() != packing.pack.target_type()) {
      fail_system("the object {} has two publishers of the layout {}", in_quotes(recipe.name()),
                  in_quotes(packing.layout));
    }
  } else {
    objects_[key] = prepared =
        std::make_shared<Prepared>(std::move(recipe), std::move(packing), is_table);
  }

  const bool is_immediate =
      !prepared->is_cacheable() && prepared->bytes + prepared->work_bytes <= most_immediate_bytes;
  if (is_immediate && prepared->tensor.type() == ElementType::undefined) {
    std::vector<Tensor> elements;
    for (const Source& tensor : prepared->recipe.sources()) elements.push_back(tensor->read());
    const Tensor made = make_object(*prepared, elements, residency_->context().settings.fold);
    const std::optional<Placement>& placement = prepared->packing.placement;
    prepared->tensor = placement ? placement->copy(made) : made;
  }
  const Object object(prepared, &prepared->tensor);
  planning_->publishers[object] = is_immediate ? nullptr : prepared;
  return planning_->declared.emplace_back(object);
}

Object Store::adopt(Tensor tensor) {
  Object object = std::make_shared<const Tensor>(std::move(tensor));
  if (planning_ != nullptr) planning_->publishers[object] = nullptr;
  return object;
}

std::vector<Object> Store::take_declared() { return std::exchange(planning_->declared, {}); }

const StepWeights* Store::add_step(const std::string& name, std::span<const Object> objects) {
  std::vector<std::shared_ptr<Prepared>> awaited;
  for (const Object& object : objects) {
    const auto publisher = planning_->publishers.find(object);
    if (publisher == planning_->publishers.end()) {
      fail_system("the step {} needs an object that has no publisher", in_quotes(name));
    }
    if (publisher->second && std::ranges::count(awaited, publisher->second) == 0) {
      awaited.push_back(publisher->second);
    }
  }
  if (awaited.empty() && !residency_->context().trace) return nullptr;
  PlanWeights& plan_weights = *planning_->plan_weights;
  return &plan_weights.steps.emplace_back(plan_weights, plan_weights.steps.size(), name,
                                          std::move(awaited));
}

Object Store::packed(const ir::Graph& graph, ir::NodeId id, const std::string& packing,
                     FunctionRef<Tensor(const Tensor&)> pack) {
  std::weak_ptr<const Tensor>& entry = eager_objects_[{graph[id].digest, packing, false}];
  if (Object object = entry.lock()) return object;
  auto tensor = std::make_shared<const Tensor>(pack(ir::evaluate_constant(graph, id)));
  const auto bytes = static_cast<int64_t>(tensor->byte_size());
  residency_->set_aside(bytes);
  Object object(tensor.get(), [tensor, bytes, residency = residency_](const Tensor*) mutable {
    tensor.reset();
    residency->set_aside(-bytes);
  });
  entry = object;
  return object;
}

}  // namespace tenon::prepare
