// What src/instance.js calls. Each Engine has an instance of the module to itself, so the state
// here is that of one model.
//
// A call takes its text from `request`, and returns an address that says where its result is. It
// returns null if it failed, and `reply` is then the error.
#include <set>

#include "conversions.hpp"
#include "engine/state.hpp"
#include "host_file.hpp"
#include "onnx/reader.hpp"
#include "system/memory.hpp"

#define TENON_EXPORT(name) [[clang::export_name(name), gnu::used]]

namespace tenon::js {
namespace {

struct Session {
  std::optional<Engine> engine;
  std::map<int, Context> contexts;

  std::string request;
  std::string reply;
  std::vector<Scratch> input_memory;
  std::vector<ConstTensorView> inputs;
  /// For each result: its address, type, rank and sizes.
  std::vector<double> results;
  Tensor jacobian;
};

Session session;
/// Where JavaScript writes the sizes of an input.
std::array<double, max_rank> input_sizes;

/// It ends in a zero byte, which JSON never holds.
const void* reply(const Json& value) {
  session.reply = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  return session.reply.c_str();
}

template <class Work>
const void* guarded(Work work) {
  // Reserved in advance, so that reporting "out of memory" needs no allocation.
  constexpr size_t room_for_an_error = 4096;
  const auto fail = [](ErrorKind kind, const char* message) {
    session.reply.assign(1, static_cast<char>('0' + static_cast<int>(kind))).append(message);
    return nullptr;
  };
  try {
    session.reply.reserve(room_for_an_error);
    return work();
  } catch (const Error& error) {
    return fail(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return fail(ErrorKind::system, "out of memory");
  } catch (const std::exception& error) {
    return fail(ErrorKind::system, error.what());
  }
}

Json request() { return Json::parse(session.request); }

const Engine& loaded() { return session.engine.value(); }

Context& context_numbered(int number) {
  const auto found = session.contexts.find(number);
  if (found != session.contexts.end()) return found->second;
  return session.contexts.emplace(number, loaded().context()).first->second;
}

const void* list_results(std::span<const ConstTensorView> tensors) {
  std::vector<double>& table = session.results;
  table.assign(1, static_cast<double>(tensors.size()));
  for (const ConstTensorView& tensor : tensors) {
    table.push_back(static_cast<double>(reinterpret_cast<std::uintptr_t>(tensor.data)));
    table.push_back(static_cast<int>(tensor.type));
    table.push_back(static_cast<double>(tensor.rank()));
    table.insert(table.end(), tensor.shape.begin(), tensor.shape.end());
  }
  return table.data();
}

}  // namespace

TENON_EXPORT("error") const void* last_error() { return session.reply.c_str(); }

TENON_EXPORT("reserveRequest") const void* reserve_request(size_t bytes) {
  return guarded([&] {
    session.request.resize(bytes);
    return session.request.data();
  });
}

/// File 0 is the model. If it names external data that the request lacks, the reply lists that.
TENON_EXPORT("load") const void* load() {
  return guarded([] {
    const Json given = request();
    const Json& files = given["files"];
    std::set<std::string> missing;
    const auto open_external = [&](const std::string& location) {
      if (files.contains(location)) return open_host_file(files[location]);
      missing.insert(location);
      return absent_file();
    };
    try {
      const Options options = options_from(given["options"]);
      session.engine.emplace(
          engine::load(printable(given["name"].get<std::string>()), options, [&] {
            onnx::Model model = onnx::read_model(open_host_file(0), open_external, options.limits);
            if (!missing.empty()) fail_input("external data is missing");
            return model;
          }));
    } catch (const Error&) {
      if (missing.empty()) throw;
      return reply({{"missing", missing}});
    }
    require_numbers(loaded());
    session.input_memory.resize(loaded().inputs().size() + loaded().optional_inputs().size());
    return reply(describe(loaded()));
  });
}

/// Begins a call that has this many inputs. Returns where the sizes of each go.
TENON_EXPORT("countInputs") const void* count_inputs(size_t count) {
  return guarded([&]() -> const void* {
    session.inputs.resize(std::min(count, session.input_memory.size()));
    return input_sizes.data();
  });
}

/// Returns where the elements go. Type 0 leaves out an input that is bound or optional.
TENON_EXPORT("reserveInput") const void* reserve_input(size_t index, int type, size_t rank) {
  return guarded([&]() -> const void* {
    if (type == 0) return &(session.inputs.at(index) = {});
    const Dims shape(input_sizes.begin(), input_sizes.begin() + std::min(rank, max_rank));
    session.inputs.at(index) =
        session.input_memory[index].tensor(static_cast<ElementType>(type), shape);
    return session.inputs[index].data;
  });
}

TENON_EXPORT("run") const void* run(int context) {
  return guarded([&] { return list_results(context_numbered(context).run(session.inputs)); });
}

TENON_EXPORT("jacobian") const void* jacobian() {
  return guarded([] {
    session.jacobian = loaded().jacobian(session.inputs);
    return list_results(std::array<ConstTensorView, 1>{session.jacobian});
  });
}

TENON_EXPORT("profile") const void* profile(int context) {
  return guarded(
      [&] { return reply(describe(context_numbered(context).profile(session.inputs))); });
}

TENON_EXPORT("bind") const void* bind_output(int context) {
  return guarded([&] {
    const std::vector<std::string> names = request();
    context_numbered(context).bind(names.at(0), names.at(1));
    return reply(nullptr);
  });
}

TENON_EXPORT("dropLast") const void* drop_last(int context, int positions) {
  return guarded([&] {
    context_numbered(context).drop_last(positions);
    return reply(nullptr);
  });
}

TENON_EXPORT("dropContext") const void* drop_context(int context) {
  return guarded([&] { return reply(session.contexts.erase(context)); });
}

TENON_EXPORT("plan") const void* describe_plan() {
  return guarded([] { return reply(describe(loaded().plan())); });
}

TENON_EXPORT("stats") const void* describe_stats() {
  return guarded([] { return reply(describe(loaded().stats())); });
}

TENON_EXPORT("trace") const void* trace() {
  return guarded([] { return reply(loaded().trace()); });
}

}  // namespace tenon::js
