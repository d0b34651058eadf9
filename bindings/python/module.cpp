// The module tenon._native: Engine and Context over dicts of arrays.
#include <atomic>

#include "arrays.hpp"
#include "backends/devices.hpp"
#include "base/interruption.hpp"
#include "base/text.hpp"
#include "conversions.hpp"
#include "dlpack.hpp"
#include "generator.hpp"
#include "onnx/reader.hpp"
#include "ports.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

/// What this thread's run was given as `stop`, or null.
thread_local PyObject* stop_event = nullptr;

void check_stop_event() {
  if (stop_event != nullptr && nb::bool_(nb::handle(stop_event).attr("is_set")()))
    fail_system("the run was stopped");
}

/// Runs the handlers of signals that have come, such as Ctrl-C's. Only the main thread runs
/// handlers, so this returns false on another thread that has no event, to stop its polling.
bool handle_signals() {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  check_stop_event();
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  return stop_event != nullptr ||
         main_thread.attr("ident").equal(nb::int_(PyThread_get_thread_ident()));
}

struct StopScope {
  explicit StopScope(nb::handle event)
      : outer(std::exchange(stop_event, event.is_none() ? nullptr : event.ptr())) {}
  StopScope(const StopScope&) = delete;
  ~StopScope() { stop_event = outer; }
  PyObject* outer;
};

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  const Interruptible interruptible(handle_signals);
  return work();
}

template <class View>
std::vector<View> views_of(const std::vector<HeldArray>& arrays) {
  std::vector<View> views;
  views.reserve(arrays.size());
  for (const HeldArray& array : arrays) views.emplace_back(array.view);
  return views;
}

struct Model {
  Model(Engine compiled, const Options& options)
      : engine(std::move(compiled)),
        ordinal(plan::device_number(options.device).value_or(0)),
        inputs("input", engine.inputs(), engine.optional_inputs()),
        outputs("output", engine.outputs()) {
    for (const TensorInfo& output : engine.outputs()) classes.push_back(to_python(output.classes));
    needs_values = std::ranges::any_of(engine.inputs(), &TensorInfo::needs_values) ||
                   std::ranges::any_of(engine.outputs(), &TensorInfo::needs_values);
  }

  nb::object to_result(std::size_t position, Tensor tensor, Stream stream) const {
    if (engine.outputs()[position].type == ElementType::text) {
      const Tensor positions = engine.copy_to(Location::host, tensor, stream);
      return to_string_array(positions, classes[position]);
    }
    if (tensor.location() == Location::host) return to_array(std::move(tensor));
    // Any thread may use the result. cudaStreamPerThread (the handle 2) is a different stream in
    // each thread, so it is replaced by the default stream, which waits for them all.
    if (reinterpret_cast<std::uintptr_t>(stream.handle.value_or(nullptr)) == 2) stream = {};
    return nb::cast(DeviceArray{std::move(tensor), engine, ordinal, stream});
  }

  Engine engine;
  int ordinal;
  Ports inputs;
  Ports outputs;
  std::vector<nb::object> classes;  // A list for each output.
  bool needs_values;
  /// What a pickle holds: the model's bytes or its absolute path, and the options.
  nb::object source;
  nb::object keywords;
};

Engine load(nb::handle model, const Options& options) {
  if (PyBytes_Check(model.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(model);
    const auto content = std::as_bytes(std::span(bytes.c_str(), bytes.size()));
    return without_gil([&] { return Engine::from_bytes(content, options); });
  }
  const std::filesystem::path path = path_from(model);
  return without_gil([&] { return Engine(path, options); });
}

std::vector<Tensor> results_of(const Engine& engine, std::span<const ConstTensorView> inputs,
                               Stream stream) {
  return engine.run(inputs, stream);
}

std::vector<Tensor> results_of(Context& context, std::span<const ConstTensorView> inputs,
                               Stream stream) {
  return context.run_to_tensors(inputs, stream);
}

template <class Runner>
nb::dict run_values(const Model& model, Runner& runner, nb::handle feeds, Stream stream) {
  std::vector<HeldArray> held;
  const std::vector<AnyValue> inputs = model.inputs.take_values(feeds, stream, held);
  const std::vector<AnyValue> values =
      without_gil([&] { return runner.run_values(inputs, stream); });
  nb::dict results;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (model.outputs.is_bound(i)) continue;
    results[model.outputs.name(i)] = to_python(
        values[i], [&](Tensor tensor) { return model.to_result(i, std::move(tensor), stream); });
  }
  return results;
}

/// `runner` is an Engine or a Context.
template <class Runner>
nb::dict run(const Model& model, Runner& runner, nb::handle feeds, nb::handle targets,
             Stream stream, nb::handle stop) {
  const StopScope scope(stop);
  check_stop_event();
  if (model.needs_values && !targets.is_none())
    fail_unsupported(
        "output arrays are unsupported for a model with strings, sequences, optionals, maps or "
        "narrow types");
  if (model.needs_values) return run_values(model, runner, feeds, stream);
  const std::vector<HeldArray> inputs = model.inputs.take(feeds, stream);
  const auto views = views_of<ConstTensorView>(inputs);
  nb::dict results;
  if (targets.is_none()) {
    std::vector<Tensor> tensors = without_gil([&] { return results_of(runner, views, stream); });
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      if (model.outputs.is_bound(i)) continue;
      results[model.outputs.name(i)] = model.to_result(i, std::move(tensors[i]), stream);
    }
    return results;
  }
  const std::vector<HeldArray> outputs = model.outputs.take(targets, stream, true);
  without_gil([&] { runner.run(views, views_of<TensorView>(outputs), stream); });
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!model.outputs.is_bound(i)) results[model.outputs.name(i)] = outputs[i].array;
  }
  return results;
}

/// A Context, with a guard against two Python threads using it at once.
class GuardedContext {
 public:
  explicit GuardedContext(const Model& model) : model_(model), context_(model.engine.context()) {}
  GuardedContext(GuardedContext&&) = delete;

  nb::dict run(nb::handle inputs, nb::handle outputs, nb::handle stream, nb::handle stop) {
    const Turn turn(busy_);
    return python::run(model_, context_, inputs, outputs, stream_from(stream), stop);
  }

  void synchronize() {
    const Turn turn(busy_);
    without_gil([&] { context_.synchronize(); });
  }

  void bind(nb::handle output, nb::handle input) {
    const Turn turn(busy_);
    context_.bind(text_from(output), text_from(input));
    model_.outputs.bind(output);
    model_.inputs.bind(input);
  }

  void drop_last(std::int64_t positions) {
    const Turn turn(busy_);
    context_.drop_last(positions);
  }

  nb::object profile(nb::handle feeds) {
    const Turn turn(busy_);
    const std::vector<HeldArray> inputs = model_.inputs.take(feeds, {});
    const auto views = views_of<ConstTensorView>(inputs);
    return to_python(without_gil([&] { return context_.profile(views); }));
  }

 private:
  struct Turn {
    explicit Turn(std::atomic<bool>& flag) : busy(flag) {
      if (busy.exchange(true)) fail_input("the Context is in use; give each thread its own");
    }
    Turn(const Turn&) = delete;
    ~Turn() { busy = false; }
    std::atomic<bool>& busy;
  };

  Model model_;
  Context context_;
  std::atomic<bool> busy_ = false;
};

/// For each free axis of an input: what the option `dims` calls it, and its denotation.
nb::list free_dimensions(nb::handle source) {
  const auto bytes = nb::borrow<nb::bytes>(source);
  const onnx::Model model = PyBytes_Check(source.ptr())
                                ? onnx::parse_model(std::string(bytes.c_str(), bytes.size()), {})
                                : onnx::read_model(path_from(source).string(), {});
  nb::list found;
  for (onnx::ValueInfo input : model.graph.inputs) {
    for (std::size_t axis = 0; input.kind == "tensor" && input.shape && axis < input.shape->size();
         ++axis) {
      const auto& [size, name] = (*input.shape)[axis];
      if (!size)
        found.append(nb::make_tuple(to_python(dimension_name(name, input.name, axis)),
                                    to_python(input.denotations[axis])));
    }
  }
  return found;
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    raise_in_python(error);
  } catch (const std::bad_alloc&) {
    raise_in_python({ErrorKind::system, "out of memory"});
  }
}

void define(nb::module_& module) {
  import_numpy();
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // The library prints nothing, at exit either.
  module.attr("__version__") = version();

  const auto inputs = nb::arg("inputs").none();
  const auto outputs = nb::arg("outputs") = nb::none();
  const auto stream = nb::arg("stream") = nb::none();
  const auto stop = nb::arg("stop") = nb::none();
  constexpr const char* synchronize_help = "Waits for the runs on a GPU, and raises their errors.";
  constexpr const char* run_help =
      "Runs the model on a dict of arrays, and returns its outputs by name. Given `outputs`, it "
      "writes into those arrays. Work on a GPU goes into `stream`. Setting the threading.Event "
      "`stop` ends the run.";

  define_device_array(module);
  define_compile(module);
  nb::class_<GuardedContext>(module, "Context", "One thread's working memory for an Engine.")
      .def("run", &GuardedContext::run, inputs, outputs, nb::kw_only(), stream, stop, run_help)
      .def("synchronize", &GuardedContext::synchronize, synchronize_help)
      .def("bind", &GuardedContext::bind, nb::arg("output").none(), nb::arg("input").none(),
           "Keeps an output as the next run's input, in place of returning it.")
      .def("drop_last", &GuardedContext::drop_last, nb::arg("positions"),
           "Takes the last positions off every bound state, such as a decoder's cache.")
      .def("profile", &GuardedContext::profile, inputs, "Runs once, and times each step.");

  nb::class_<Model>(module, "Engine", "A compiled model, which any number of threads may run.")
      .def(
          "__init__",
          [](Model* self, nb::handle model, const nb::kwargs& keywords) {
            const Options options = options_from(keywords);
            Engine engine = load(model, options);
            const nb::object source =
                PyBytes_Check(model.ptr())
                    ? nb::borrow(model)
                    : to_python(std::filesystem::absolute(path_from(model)).string());
            new (self) Model(std::move(engine), options);
            self->source = source;
            self->keywords = keywords;
          },
          nb::arg("model").none(), nb::arg("options"),
          "Compiles a model from its path or its bytes. The options are device, threads, "
          "precision, "
          "isa, dims, cache_dir, memory_budget, timeout, disabled_passes, outputs, background, "
          "trace, tuning, limits, overrides, derive and seed.")
      .def("__reduce__",
           [](const Model& self) {
             const nb::object partial = nb::module_::import_("functools").attr("partial");
             return nb::make_tuple(partial(nb::type<Model>(), **self.keywords),
                                   nb::make_tuple(self.source));
           })
      .def(
          "run",
          [](const Model& self, nb::handle feeds, nb::handle targets, nb::handle queue,
             nb::handle event) {
            return run(self, self.engine, feeds, targets, stream_from(queue), event);
          },
          inputs, outputs, nb::kw_only(), stream, stop, run_help)
      .def(
          "synchronize", [](const Model& self) { without_gil([&] { self.engine.synchronize(); }); },
          synchronize_help)
      .def(
          "jacobian",
          [](const Model& self, nb::handle feeds) {
            const std::vector<HeldArray> arrays = self.inputs.take(feeds, {});
            const auto views = views_of<ConstTensorView>(arrays);
            return to_array(without_gil([&] { return self.engine.jacobian(views); }));
          },
          inputs, "The outputs' derivatives by the inputs, as [samples, outputs, inputs].")
      .def("context", [](const Model& self) { return new GuardedContext(self); })
      .def(
          "wait_until_prepared",
          [](const Model& self) { without_gil([&] { self.engine.wait_until_prepared(); }); },
          "Returns when the weights are packed and cached, and the model's files are not needed.")
      .def(
          "stats", [](const Model& self) { return to_python(self.engine.stats()); },
          "What starting has cost so far.")
      .def(
          "trace", [](const Model& self) { return to_python(self.engine.trace()); },
          "Each task and step, as JSON for Perfetto. It needs the option `trace`.")
      .def_prop_ro("inputs", [](const Model& self) { return to_python(self.engine.inputs()); })
      .def_prop_ro("optional_inputs",
                   [](const Model& self) { return to_python(self.engine.optional_inputs()); })
      .def_prop_ro("classes",
                   [](const Model& self) { return classes_by_output(self.engine.outputs()); })
      .def_prop_ro("outputs", [](const Model& self) { return to_python(self.engine.outputs()); })
      .def_prop_ro("types",
                   [](const Model& self) {
                     nb::dict types;
                     const Engine& engine = self.engine;
                     for (const auto* ports :
                          {&engine.outputs(), &engine.optional_inputs(), &engine.inputs()}) {
                       for (const TensorInfo& port : *ports)
                         types[to_python(port.name)] = onnx_type_of(port).c_str();
                     }
                     return types;
                   })
      .def_prop_ro("metadata", [](const Model& self) { return to_python(self.engine.metadata()); })
      .def_prop_ro("device", [](const Model& self) { return to_python(self.engine.device()); })
      .def_prop_ro("plan", [](const Model& self) { return to_python(self.engine.plan()); });

  module.def("check_device",
             [](nb::handle name) { backends::make_backend(Options{.device = text_from(name)}); });
  module.def("free_dimensions", free_dimensions);
  module.def(
      "available_isas", [] { return to_python(available_isas()); },
      "The instruction sets that this processor can use, best first.");
  module.def(
      "measure_machine",
      [](const nb::kwargs& keywords) {
        const Options options = options_from(keywords);
        return to_python(without_gil([&] { return measure_machine(options); }));
      },
      "The peak arithmetic and copy rates, measured over a fraction of a second.");
  module.def(
      "validate",
      [](nb::handle model, const nb::kwargs& keywords) {
        const std::filesystem::path path = path_from(model);
        const Options options = options_from(keywords);
        return to_python(without_gil([&] { return validate(path, options); }));
      },
      nb::arg("model").none(), nb::arg("options"), "Every reason why an Engine would refuse it.");
  module.def(
      "examine",
      [](nb::handle model, const nb::kwargs& keywords) {
        const std::filesystem::path path = path_from(model);
        const Options options = options_from(keywords);
        return to_python(without_gil([&] { return examine(path, options); }));
      },
      nb::arg("model").none(), nb::arg("options"),
      "The obstacles that `validate` gives, and the parts that only a call can check.");
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_native, module) { tenon::python::define(module); }
