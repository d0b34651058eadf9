#include "backends/cpu/fused/operations.hpp"

#include "backends/cpu/panels.hpp"
#include "base/build_subset.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

using sample::Access;
using sample::Buffer;
using sample::DenseLayer;
using sample::Statement;

constexpr bool has_regions = is_kept(&BuildSubset::kernels, "region");

// Each trip of a statement's outer loops is a call. With more trips, separate steps do better.
constexpr int64_t most_trips = 256;

bool is_parameter(const sample::Program& program, const Access& access) {
  return program.buffers[access.buffer].role == Buffer::Role::parameter;
}

/// How many loops are outside those that one call covers: the innermost, and a reduced one.
size_t outer_loops(const Statement& statement) {
  const size_t kept = statement.extents.size() - statement.reduced;
  return std::holds_alternative<sample::Fold>(statement.operation) || kept == 0 ? kept : kept - 1;
}

/// The calls for the first `loops` of a statement. Each has an offset for the target, and then one
/// for each source.
std::vector<std::vector<int64_t>> trips_of(const Statement& statement, size_t loops) {
  const Dims outer = axes_of(statement.extents, 0, loops);
  std::vector<std::vector<int64_t>> trips(element_count(outer));
  for (int64_t trip = 0; trip < std::ssize(trips); ++trip) {
    trips[trip].push_back(statement.target.offset +
                          offset_at(outer, statement.target.strides, trip));
    for (const Access& source : statement.sources)
      trips[trip].push_back(source.offset + offset_at(outer, source.strides, trip));
  }
  return trips;
}

/// The stride along the loop that follows the outer ones, or `fallback` if there is none.
int64_t inner_stride(const Statement& statement, const Access& access, int64_t fallback) {
  const size_t loop = outer_loops(statement);
  const bool is_fold = std::holds_alternative<sample::Fold>(statement.operation);
  return loop < statement.extents.size() - (is_fold ? 0 : statement.reduced) ? access.strides[loop]
                                                                             : fallback;
}

template <class T>
struct Compilation {
  const sample::Program& program;
  const ir::Graph& graph;
  const Isa& isa;
  prepare::Store& store;
  bool lanes_of_samples;

  const DenseRoutines<T>& routines() const { return isa.dense<T>(); }
  int64_t offset_of(int buffer) const { return program.buffers[buffer].offset; }

  /// Parameters, packed as T for this instruction set.
  prepare::Object packed(std::initializer_list<const Access*> parameters, std::string layout,
                         const Dims& shape, prepare::Packing::Pack pack) const {
    std::vector<ir::NodeId> nodes;
    for (const Access* access : parameters) nodes.push_back(program.buffers[access->buffer].source);
    return store.declare(graph, nodes,
                         {formatted("{} of {} bytes", layout, sizeof(T)), element_type_of<T>(),
                          shape, std::move(pack), isa.name});
  }

  /// A parameter as T, with a vector of zeros after it so that whole vectors can be read.
  prepare::Object padded(const Access& access) const {
    const ir::Shape& shape = graph[program.buffers[access.buffer].source].type.shape;
    return packed({&access}, "padded", {product(shape).constant_term() + routines().lanes},
                  [](std::span<const TensorView> values, const TensorView& target) {
                    std::fill_n(target.as<T>(), target.size(), 0);
                    std::ranges::transform(to_doubles(values[0]), target.as<T>(),
                                           [](double x) { return static_cast<T>(x); });
                  });
  }
};

struct LayerSizes {
  int64_t inputs;
  int64_t outputs;
  size_t features;  ///< Its position among the sources.
};

/// Where a dense layer's weights and bias are in their parameters.
template <class T>
struct LayerParameters {
  LayerSizes layer;
  int64_t offset;
  int64_t depth_stride;
  int64_t column_stride;
  int64_t bias_offset;
  int64_t bias_stride;

  Unpacked<T> weights(const TensorView& value) const {
    return {value.as<T>() + offset, depth_stride, column_stride};
  }
  T bias(const TensorView& value, int64_t n) const {
    return n < layer.outputs ? value.as<T>()[bias_offset + n * bias_stride] : 0;
  }

  /// In the layout of LayerCall::packed.
  void pack_neurons(std::span<const TensorView> values, const TensorView& packed) const {
    const int64_t block = packed.shape.back();
    const T* first = weights(values[0]).data;
    std::fill_n(packed.as<T>(), packed.size(), 0);
    for (int64_t n = 0; n < layer.outputs; ++n) {
      const Rows<T> column{packed.as<T>() + n / block * packed.strides[0] + n % block, block};
      *column[0] = bias(values[1], n);
      for (int64_t k = 0; k < layer.inputs; ++k)
        *column[1 + k] = first[k * depth_stride + n * column_stride];
    }
  }
};

template <class T>
class MapOperation final : public Operation<T> {
 public:
  MapOperation(const Compilation<T>& compilation, const Statement& statement)
      : program_(std::get<sample::Assign>(statement.operation).expression, statement.sources.size(),
                 compilation.routines()),
        trips_(trips_of(statement, outer_loops(statement))),
        length_(statement.extents.empty() ? 1 : statement.extents.back()),
        padded_length_(length_) {
    const auto add = [&](const Access& access) {
      const bool is_constant = is_parameter(compilation.program, access);
      operands_.push_back({access.buffer, compilation.offset_of(access.buffer),
                           inner_stride(statement, access, 1),
                           is_constant ? compilation.padded(access) : nullptr});
    };
    add(statement.target);
    for (const Access& source : statement.sources) add(source);
    // Buffers are padded to whole vectors, and a statement that fills one may run into its padding.
    const auto stays_inside = [&](const Access& access) {
      const int64_t stride = inner_stride(statement, access, 1);
      return stride == 0 || (stride == 1 && access.offset == 0);
    };
    if (trips_.size() == 1 &&
        length_ == compilation.program.buffers[statement.target.buffer].size() &&
        stays_inside(statement.target) && std::ranges::all_of(statement.sources, stays_inside)) {
      padded_length_ = round_up(length_, compilation.routines().lanes);
      is_vectors_ = operands_[0].stride == 1 && program_.takes_vectors(padded_length_);
    }
  }

  void run(const Tile<T>& tile) const override {
    run(tile.lanes, tile.samples,
        [&](const Operand& operand) { return tile.buffers[operand.buffer]; });
  }

  void run_one(T* workspace) const override {
    if (!is_vectors_) {
      return run(Lanes::elements, 1, [&](const Operand& operand) {
        return Rows<T>{workspace + operand.place, 0};
      });
    }
    std::array<typename MapCall<T>::Source, ir::Expression::most_operands> sources;
    const size_t count = operands_.size() - 1;
    for (size_t i = 0; i < count; ++i) {
      const auto& [buffer, place, stride, constant] = operands_[1 + i];
      const T* start = constant ? constant->view().template as<T>() : workspace + place;
      sources[i] = {{start + trips_[0][1 + i], 0}, stride == 0};
    }
    program_.run_vectors(padded_length_, {sources.data(), count}, workspace + operands_[0].place);
  }

 private:
  struct Operand {
    int buffer;
    int64_t place;  // In one sample's workspace.
    int64_t stride;
    prepare::Object constant;
  };

  template <class RowsOf>
  void run(Lanes lanes, int64_t samples, RowsOf rows_of) const {
    const bool by_sample = lanes == Lanes::samples;
    std::array<Matrix, ir::Expression::most_operands + 1> matrices;
    for (const std::vector<int64_t>& offsets : trips_) {
      for (size_t i = 0; i < operands_.size(); ++i) {
        const auto& [buffer, place, stride, constant] = operands_[i];
        const Rows<T> rows = rows_of(operands_[i]);
        T* data = constant    ? constant->view().template as<T>() + offsets[i]
                  : by_sample ? rows[offsets[i]]
                              : rows.data + offsets[i];
        const int64_t element_stride = by_sample && !constant ? stride * rows.stride : stride;
        const int64_t sample_stride = constant ? 0 : by_sample ? 1 : rows.stride;
        matrices[i] = {data, element_type_of<T>(), by_sample ? element_stride : sample_stride,
                       by_sample ? sample_stride : element_stride};
      }
      program_.run(by_sample ? length_ : samples, by_sample ? samples : padded_length_,
                   std::span(matrices).subspan(1, operands_.size() - 1), matrices[0]);
    }
  }

  MapProgram<T> program_;
  std::vector<std::vector<int64_t>> trips_;
  int64_t length_;
  int64_t padded_length_;
  bool is_vectors_ = false;
  std::vector<Operand> operands_;  // The target first.
};

template <class T>
class FoldOperation final : public Operation<T> {
 public:
  FoldOperation(const Compilation<T>& compilation, const Statement& statement)
      : routines_(compilation.routines()),
        kind_(std::get<sample::Fold>(statement.operation).kind),
        trips_(trips_of(statement, outer_loops(statement))),
        source_(statement.sources[0].buffer),
        target_(statement.target.buffer),
        places_{compilation.offset_of(source_), compilation.offset_of(target_)},
        length_(statement.reduced == 0 ? 1 : statement.extents.back()),
        stride_(inner_stride(statement, statement.sources[0], 1)) {
    const size_t loops = outer_loops(statement);
    if (loops > 0 && statement.target.strides[loops - 1] == 1 &&
        statement.sources[0].strides[loops - 1] == 1)
      neighbours_ = statement.extents[loops - 1];
  }

  void run(const Tile<T>& tile) const override {
    const Rows<T> x = tile.buffers[source_];
    const Rows<T> y = tile.buffers[target_];
    if (tile.lanes == Lanes::elements) {
      int64_t i = 0;
      const bool is_turned = stride_ == 1 && length_ >= turned_samples && length_ <= longest_turned;
      for (; is_turned && i + turned_samples <= tile.samples; i += turned_samples)
        fold_turned(x.from(i, 0), y.from(i, 0));
      for (; i < tile.samples; ++i) fold_sample(x[i], y[i]);
      return;
    }
    for (const std::vector<int64_t>& offsets : trips_) {
      routines_.fold(kind_, {x[offsets[1]], stride_ * x.stride}, y[offsets[0]], length_,
                     tile.samples);
    }
  }

  void run_one(T* workspace) const override {
    fold_sample(workspace + places_[0], workspace + places_[1]);
  }

 private:
  static constexpr int64_t turned_samples = 16;
  static constexpr int64_t longest_turned = 256;

  /// Each term of a sum waits for the one before, so several samples go side by side.
  void fold_turned(Rows<const T> x, Rows<T> y) const {
    alignas(64) std::array<T, turned_samples * longest_turned> memory;
    const Rows<T> turned{memory.data(), turned_samples};
    std::array<T, turned_samples> totals;
    for (const std::vector<int64_t>& offsets : trips_) {
      routines_.transpose(x.from(0, offsets[1]), turned, turned_samples, length_);
      routines_.fold(kind_, turned, totals.data(), length_, turned_samples);
      for (int64_t i = 0; i < turned_samples; ++i) y[i][offsets[0]] = totals[i];
    }
  }

  void fold_sample(const T* x, T* y) const {
    for (size_t trip = 0; trip < trips_.size(); trip += neighbours_)
      routines_.fold(kind_, {x + trips_[trip][1], stride_}, y + trips_[trip][0], length_,
                     neighbours_);
  }

  const DenseRoutines<T>& routines_;
  ir::Reduction kind_;
  std::vector<std::vector<int64_t>> trips_;
  int source_;
  int target_;
  std::array<int64_t, 2> places_;  // Of the source and the target, in one sample's workspace.
  int64_t length_;
  int64_t stride_;
  int64_t neighbours_ = 1;  // How many trips in a row lie side by side in a sample.
};

/// A Fold with two sources, as `with_sums_of_chains` makes. It is quick only across samples.
template <class T>
class ChainSumOperation final : public Operation<T> {
 public:
  ChainSumOperation(const Compilation<T>& compilation, const Statement& statement)
      : routines_(compilation.routines()),
        statement_(statement),
        trips_(trips_of(statement, outer_loops(statement))) {}

  void run(const Tile<T>& tile) const override {
    const Rows<T> x = tile.buffers[statement_.sources[0].buffer];
    const Rows<T> y = tile.buffers[statement_.sources[1].buffer];
    const Rows<T> sums = tile.buffers[statement_.target.buffer];
    const int64_t x_step = statement_.sources[0].strides.back();
    const int64_t y_step = statement_.sources[1].strides.back();
    const int64_t terms = statement_.extents.back();
    for (const std::vector<int64_t>& at : trips_) {
      if (tile.lanes == Lanes::samples) {
        routines_.sum_chains({x[at[1]], x_step * x.stride}, {y[at[2]], y_step * y.stride},
                             sums[at[0]], terms, tile.samples);
        continue;
      }
      for (int64_t i = 0; i < tile.samples; ++i)
        routines_.sum_chains({x[i] + at[1], x_step}, {y[i] + at[2], y_step}, sums[i] + at[0], terms,
                             1);
    }
  }

  void run_one(T* /*workspace*/) const override {
    throw std::logic_error("a region always runs on tiles");
  }

 private:
  const DenseRoutines<T>& routines_;
  Statement statement_;
  std::vector<std::vector<int64_t>> trips_;
};

template <class T>
class DenseOperation final : public Operation<T> {
 public:
  DenseOperation(const Compilation<T>& compilation, const Statement& statement,
                 const DenseLayer& layer, bool is_rectified)
      : routines_(compilation.routines()),
        layer_{layer.depth.extent, layer.neurons.extent, layer.features},
        trips_(trips_of(layer.outer, layer.outer.extents.size())),
        source_(statement.sources[layer.features].buffer),
        target_(statement.target.buffer),
        places_{compilation.offset_of(source_), compilation.offset_of(target_)},
        columns_(layer_.outputs) {
    if (is_rectified) finish_.clamp = Finish<T>::Clamp::below;
    if (trips_.size() == 1 && layer_.outputs == compilation.program.buffers[target_].size())
      columns_ = round_up(columns_, routines_.lanes);

    const Access& w = statement.sources[layer.weights];
    const Access& b = statement.sources[DenseLayer::bias];
    const LayerParameters<T> at{layer_,
                                w.offset,
                                layer.depth.sources[layer.weights],
                                layer.neurons.sources[layer.weights],
                                b.offset,
                                layer.neurons.sources[DenseLayer::bias]};
    const std::string weights = formatted("{}x{} from {}+{}k+{}n", layer_.inputs, layer_.outputs,
                                          w.offset, at.depth_stride, at.column_stride);
    const std::string bias =
        formatted("bias of {} from {}+{}n", layer_.outputs, b.offset, at.bias_stride);
    using Values = std::span<const TensorView>;

    bias_ = compilation.packed({&b}, bias, {round_up(layer_.outputs, routines_.lanes)},
                               [at](Values values, const TensorView& packed) {
                                 for (int64_t n = 0; n < packed.shape[0]; ++n)
                                   packed.as<T>()[n] = at.bias(values[0], n);
                               });
    panels_ = compilation.packed(
        {&w}, formatted("compact panels {} wide, {}", routines_.panel_width, weights),
        {packed_size(routines_, layer_.inputs, layer_.outputs)},
        [at, &routines = routines_](Values values, const TensorView& packed) {
          pack_panels(routines, at.weights(values[0]), at.layer.inputs, at.layer.outputs,
                      packed.as<T>());
        });
    if (!compilation.lanes_of_samples) return;
    const int64_t block = routines_.neuron_block;
    neurons_ = compilation.packed(
        {&w, &b}, formatted("neurons, {}, {}", weights, bias),
        {ceil_divide(layer_.outputs, block), 1 + layer_.inputs, block},
        [at](Values values, const TensorView& packed) { at.pack_neurons(values, packed); });
  }

  void run(const Tile<T>& tile) const override {
    const Rows<T> x = tile.buffers[source_];
    const Rows<T> y = tile.buffers[target_];
    for (const std::vector<int64_t>& offsets : trips_) {
      const int64_t from = offsets[1 + layer_.features];
      if (tile.lanes == Lanes::samples) {
        routines_.layer({layer_.inputs,
                         layer_.outputs,
                         tile.samples,
                         neurons_->view().as<T>(),
                         {x[from], x.stride},
                         {y[offsets[0]], y.stride},
                         finish_,
                         tile.ahead});
        continue;
      }
      const ProductCall<T> call = product_of(tile.samples, x.from(0, from), y.from(0, offsets[0]));
      if (tile.workers.count() == 1) {
        multiply(routines_, call);
        continue;
      }
      const Blocking blocking(
          {1, call.rows, call.columns, call.depth, routines_.panel_width, sizeof(T)}, tile.workers);
      blocking.for_each(tile.workers, [&](const Blocking::Block& block, int /*worker*/) {
        multiply(routines_, part_of(call, block, routines_.panel_width));
      });
    }
  }

  void run_one(T* workspace) const override {
    for (const std::vector<int64_t>& offsets : trips_) {
      routines_.product(product_of(1, {workspace + places_[0] + offsets[1 + layer_.features], 0},
                                   {workspace + places_[1] + offsets[0], 0}));
    }
  }

 private:
  ProductCall<T> product_of(int64_t samples, Rows<const T> x, Rows<T> y) const {
    return {.rows = samples,
            .columns = columns_,
            .depth = layer_.inputs,
            .a = x,
            .panels = {panels_->view().as<T>(), layer_.inputs * routines_.panel_width},
            .bias = {bias_->view().as<T>(), 0},
            .c = y,
            .finish = finish_};
  }

  const DenseRoutines<T>& routines_;
  LayerSizes layer_;
  std::vector<std::vector<int64_t>> trips_;
  int source_;
  int target_;
  std::array<int64_t, 2> places_;  // Of the source and the target, in one sample's workspace.
  int64_t columns_;
  Finish<T> finish_;
  prepare::Object bias_;
  prepare::Object panels_;
  prepare::Object neurons_;
};

/// Whether `next` is a ReLU, in place, of all that `layer` wrote.
bool rectifies(const sample::Program& program, const Statement& layer, const Statement& next) {
  const auto* assign = std::get_if<sample::Assign>(&next.operation);
  if (assign == nullptr || assign->expression.instructions.size() != 2 ||
      next.sources.size() != 1 || assign->expression.result().function != ir::Function::relu ||
      next.sources[0].buffer != layer.target.buffer) {
    return false;
  }
  const Buffer& before = program.buffers[layer.target.buffer];
  const Buffer& after = program.buffers[next.target.buffer];
  return before.offset == after.offset && next.extents == Dims{before.size()} &&
         next.target.strides == Dims{1};
}

}  // namespace

std::optional<DenseLayer> as_packed_layer(const sample::Program& program,
                                          const Statement& statement) {
  std::optional<DenseLayer> layer = sample::as_dense_layer(program, statement);
  if (!layer) return std::nullopt;
  const Statement& outer = layer->outer;
  const auto is_shared = [&](size_t source) {
    return is_parameter(program, outer.sources[source]) &&
           outer.sources[source].strides == Dims::filled(outer.extents.size(), 0);
  };
  const bool fits = outer.reduced == 0 && !is_parameter(program, outer.sources[layer->features]) &&
                    is_shared(layer->weights) && is_shared(DenseLayer::bias) &&
                    layer->depth.sources[layer->features] == 1 && layer->neurons.target == 1 &&
                    element_count(outer.extents) <= most_trips;
  return fits ? layer : std::nullopt;
}

bool can_run(const sample::Program& program, const Statement& statement, ElementType scalar) {
  if (element_count(axes_of(statement.extents, 0, outer_loops(statement))) > most_trips)
    return false;
  if (const auto* assign = std::get_if<sample::Assign>(&statement.operation)) {
    const auto fits = [&](const ir::Instruction& x) {
      return x.type == scalar || x.type == ElementType::boolean;
    };
    return lane_type(assign->expression) &&
           std::ranges::all_of(assign->expression.instructions, fits);
  }
  if (program.buffers[statement.target.buffer].type != scalar) return false;
  if (std::holds_alternative<sample::Fold>(statement.operation))
    return statement.reduced <= 1 && !is_parameter(program, statement.sources[0]);
  return as_packed_layer(program, statement).has_value();
}

template <class T>
std::vector<std::unique_ptr<Operation<T>>> compile_operations(const sample::Program& program,
                                                              const ir::Graph& graph,
                                                              const Isa& isa, prepare::Store& store,
                                                              bool lanes_of_samples) {
  const Compilation<T> compilation{program, graph, isa, store, lanes_of_samples};
  const std::vector<Statement>& statements = program.statements;
  std::vector<std::unique_ptr<Operation<T>>> operations;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Statement& statement = statements[i];
    if (const auto layer = as_packed_layer(program, statement)) {
      const bool is_rectified =
          i + 1 < statements.size() && rectifies(program, statement, statements[i + 1]);
      operations.push_back(
          std::make_unique<DenseOperation<T>>(compilation, statement, *layer, is_rectified));
      if (is_rectified) ++i;
    } else if (has_regions && statement.as<sample::Fold>() && statement.sources.size() == 2) {
      operations.push_back(std::make_unique<ChainSumOperation<T>>(compilation, statement));
    } else if (std::holds_alternative<sample::Fold>(statement.operation)) {
      operations.push_back(std::make_unique<FoldOperation<T>>(compilation, statement));
    } else {
      operations.push_back(std::make_unique<MapOperation<T>>(compilation, statement));
    }
    const std::string& name = program.buffers[statement.target.buffer].name;
    operations.back()->weights = store.add_step(name, store.take_declared());
  }
  return operations;
}

template std::vector<std::unique_ptr<Operation<float>>> compile_operations(const sample::Program&,
                                                                           const ir::Graph&,
                                                                           const Isa&,
                                                                           prepare::Store&, bool);
template std::vector<std::unique_ptr<Operation<double>>> compile_operations(const sample::Program&,
                                                                            const ir::Graph&,
                                                                            const Isa&,
                                                                            prepare::Store&, bool);

}  // namespace tenon::cpu
