// tenon_engine and tenon_context: loading, queries and runs.
#include <thread>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

namespace {

using Seat = tenon_engine::Seat;

struct Leave {
  void operator()(Seat* seat) const { seat->is_taken.store(false, std::memory_order_release); }
};

std::unique_ptr<Seat, Leave> take_seat(const tenon_engine& engine) {
  static std::atomic<unsigned> threads_seen = 0;
  thread_local const unsigned own = threads_seen++;
  for (unsigned tried = 0;; ++tried) {
    Seat& seat = engine.seats[(own + tried) % tenon_engine::seat_count];
    if (!seat.is_taken.exchange(true, std::memory_order_acquire))
      return std::unique_ptr<Seat, Leave>(&seat);
    if (tried >= tenon_engine::seat_count) std::this_thread::yield();
  }
}

const SampleLayout& layout_of(const tenon_engine& engine) {
  const std::lock_guard lock(engine.layout_mutex);
  if (!engine.layout) engine.layout = find_sample_layout(engine.engine, engine.name);
  return *engine.layout;
}

template <class T>
std::span<T> list(T* first, size_t count, const char* name) {
  return {count == 0 ? first : required(first, name), count};
}

const TensorInfo& port_at(const std::vector<TensorInfo>& ports, size_t position, const char* role) {
  if (position >= ports.size())
    fail_input("there is no {} at position {}; the model has {}", role, position, ports.size());
  return ports[position];
}

tenon_port describe(const std::vector<TensorInfo>& ports, size_t position, const char* role) {
  const TensorInfo& info = port_at(ports, position, role);
  tenon_port port{info.name.c_str(), static_cast<int32_t>(numeric_type(info.type)), -1};
  if (!info.shape) return port;
  Dims shape;
  for (const Dimension& axis : *info.shape) shape.push_back(axis.size.value_or(-1));
  port.rank = static_cast<int32_t>(shape.size());
  std::ranges::copy(shape, port.shape);
  return port;
}

}  // namespace

tenon_status tenon_engine_create(const char* path, const tenon_options* options,
                                 tenon_engine** engine) {
  return create(engine, "engine", [&] {
    Engine loaded(required(path, "path"), options_of(options));
    return new tenon_engine(std::move(loaded), printable(path));
  });
}

tenon_status tenon_engine_from_bytes(const void* model, size_t size, const tenon_options* options,
                                     tenon_engine** engine) {
  return create(engine, "engine", [&] {
    const auto bytes = list(static_cast<const std::byte*>(model), size, "model");
    return new tenon_engine(Engine::from_bytes(bytes, options_of(options)), "model");
  });
}

void tenon_engine_destroy(tenon_engine* engine) { delete engine; }

size_t tenon_engine_input_count(const tenon_engine* engine) {
  return engine ? engine->engine.inputs().size() : 0;
}

size_t tenon_engine_output_count(const tenon_engine* engine) {
  return engine ? engine->engine.outputs().size() : 0;
}

tenon_status tenon_engine_input(const tenon_engine* engine, size_t position, tenon_port* port) {
  return guarded([&] {
    *required(port, "port") =
        describe(required(engine, "engine")->engine.inputs(), position, "input");
  });
}

tenon_status tenon_engine_output(const tenon_engine* engine, size_t position, tenon_port* port) {
  return guarded([&] {
    *required(port, "port") =
        describe(required(engine, "engine")->engine.outputs(), position, "output");
  });
}

size_t tenon_engine_class_count(const tenon_engine* engine, size_t output) {
  if (output >= tenon_engine_output_count(engine)) return 0;
  return engine->engine.outputs()[output].classes.size();
}

tenon_status tenon_engine_class_name(const tenon_engine* engine, size_t output, int64_t number,
                                     const char** name) {
  return guarded([&] {
    const TensorInfo& info =
        port_at(required(engine, "engine")->engine.outputs(), output, "output");
    if (number < 0 || number >= std::ssize(info.classes)) {
      fail_input("{}: output {} has no class {}; it has {}, numbered from 0", engine->name,
                 in_quotes(info.name), number, info.classes.size());
    }
    *required(name, "name") = info.classes[number].c_str();
  });
}

tenon_status tenon_engine_run(const tenon_engine* engine, const tenon_tensor* inputs,
                              size_t input_count, const tenon_tensor* outputs,
                              size_t output_count) {
  return guarded([&] {
    const auto seat = take_seat(*required(engine, "engine"));
    if (!seat->caller) seat->caller = std::make_unique<Caller>(engine->engine);
    seat->caller->run(list(inputs, input_count, "inputs"), list(outputs, output_count, "outputs"));
    seat->caller->context.synchronize();
  });
}

tenon_status tenon_engine_run_samples(const tenon_engine* engine, const tenon_tensor* inputs,
                                      size_t input_count, const tenon_tensor* outputs,
                                      size_t output_count) {
  return guarded([&] {
    const auto seat = take_seat(*required(engine, "engine"));
    if (!seat->samples)
      seat->samples = std::make_unique<SampleRunner>(engine->engine, layout_of(*engine));
    seat->samples->run(list(inputs, input_count, "inputs"), list(outputs, output_count, "outputs"));
  });
}

tenon_status tenon_context_create(const tenon_engine* engine, tenon_context** context) {
  return create(context, "context",
                [&] { return new tenon_context{Caller(required(engine, "engine")->engine)}; });
}

void tenon_context_destroy(tenon_context* context) { delete context; }

tenon_status tenon_context_set_stream(tenon_context* context, void* stream) {
  return guarded([&] { required(context, "context")->caller.stream = Stream(stream); });
}

tenon_status tenon_context_synchronize(tenon_context* context) {
  return guarded([&] { required(context, "context")->caller.context.synchronize(); });
}

tenon_status tenon_context_bind(tenon_context* context, const char* output, const char* input) {
  return guarded([&] {
    Caller& caller = required(context, "context")->caller;
    caller.context.bind(required(output, "output"), required(input, "input"));
    caller.has_bindings = true;
  });
}

tenon_status tenon_context_drop_last(tenon_context* context, int64_t positions) {
  return guarded([&] { required(context, "context")->caller.context.drop_last(positions); });
}

tenon_status tenon_context_run(tenon_context* context, const tenon_tensor* inputs,
                               size_t input_count, const tenon_tensor* outputs,
                               size_t output_count) {
  return guarded([&] {
    required(context, "context")
        ->caller.run(list(inputs, input_count, "inputs"), list(outputs, output_count, "outputs"));
  });
}

tenon_status tenon_context_compute(tenon_context* context, const tenon_tensor* inputs,
                                   size_t input_count, tenon_tensor* results, size_t result_count) {
  return guarded([&] {
    const auto views =
        required(context, "context")->caller.compute(list(inputs, input_count, "inputs"));
    if (views.size() != result_count)
      fail_input("got room for {} results, but the model gives {}", result_count, views.size());
    std::ranges::transform(views, list(results, result_count, "results").begin(), to_c);
  });
}
