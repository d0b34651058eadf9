// A stand-in for the CUDA driver, which runs kernels on the CPU. It is as strict as it can be:
// calls need cuInit and a current context, the host cannot touch device memory, new memory holds
// NaN, and no stream's work runs until something waits for that stream.
//
// STAND_IN_MEMORY is the device's size in bytes, and STAND_IN_ARCH its version, 80 by default.
// STAND_IN_DEVICES is how many ordinals name it, 1 by default.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "fibers.hpp"

namespace {

using std::size_t;
using Work = std::function<void()>;

/// A kernel or a copy.
struct Task {
  Work work;
  std::vector<const char*> addresses;  ///< Every word of its arguments.
};
using Graph = std::vector<Task>;

constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int not_initialised = 3;
constexpr int invalid_device = 101;
constexpr int invalid_context = 201;
constexpr int invalid_handle = 400;
constexpr int illegal_state = 401;
constexpr int unsupported_in_capture = 900;
constexpr size_t alignment = 256;

/// It is never freed, because its work and its events may outlive its handle.
struct Stream {
  bool is_blocking;  ///< Whether it takes turns with the default stream.
  bool is_destroyed = false;
  Graph* capture = nullptr;
  std::deque<Work> queue;
  size_t done = 0;
};

/// A point in a stream's work.
struct Event {
  Stream* stream = nullptr;
  size_t work_before = 0;

  static Event after(Stream& stream) { return {&stream, stream.done + stream.queue.size()}; }

  /// Runs the work before it, and only what that waits for.
  void reach() const {
    while (stream != nullptr && stream->done < work_before) {
      const Work work = std::move(stream->queue.front());
      stream->queue.pop_front();
      ++stream->done;
      work();
    }
  }
};

struct Kernel {
  stand_in::Entry entry;
  int argument_bytes;
};
struct Configuration {
  stand_in::Index blocks, threads;
  unsigned shared_bytes;
  Stream* stream;
};
struct Allocation {
  char* pages;
  size_t mapped;
  size_t bytes;
  int ordinal;
};

size_t setting(const char* name, size_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : fallback;
}

struct Device {
  std::mutex mutex;
  std::deque<Stream> streams{{true}};  // The first is the default stream.
  std::set<Stream*> busy;
  std::multiset<const char*> in_use;
  std::map<const char*, Allocation> allocations;
  size_t used = 0;
  std::map<std::string, long> calls;
  std::map<std::string, long> failures;  // Still to come.

  static size_t capacity() { return setting("STAND_IN_MEMORY", size_t{8} << 30U); }
  static int count() { return static_cast<int>(setting("STAND_IN_DEVICES", 1)); }

  /// Handles 0 and 1 name the default stream, and 2 the thread's own.
  Stream& stream_named(Stream* handle) {
    const auto number = reinterpret_cast<std::uintptr_t>(handle);
    if (number != 2) return number < 2 ? streams.front() : *handle;
    thread_local Stream* const own = &streams.emplace_back(Stream{true});
    return *own;
  }

  int add(Stream& stream, const Task& task) {
    if (stream.capture != nullptr) {
      stream.capture->push_back(task);
      return 0;
    }
    in_use.insert(task.addresses.begin(), task.addresses.end());
    return enqueue(stream, [this, task] {
      task.work();
      for (const char* address : task.addresses) in_use.erase(in_use.find(address));
    });
  }

  int enqueue(Stream& stream, Work work) {
    for (Stream* other : busy) {
      const bool one_is_default = &stream == &streams.front() || other == &streams.front();
      if (other != &stream && one_is_default && stream.is_blocking && other->is_blocking)
        stream.queue.emplace_back([event = Event::after(*other)] { event.reach(); });
    }
    stream.queue.push_back(std::move(work));
    busy.insert(&stream);
    return 0;
  }

  Event mark(Stream& stream) {
    if (stream.is_blocking) enqueue(stream, [] {});
    return Event::after(stream);
  }

  int wait_for(const Event& event) {
    if (event.stream == nullptr || event.stream->done >= event.work_before) return 0;
    protect(PROT_READ | PROT_WRITE);
    event.reach();
    protect(PROT_NONE);
    std::erase_if(busy, [](const Stream* stream) { return stream->queue.empty(); });
    return 0;
  }
  void wait_for_all() {
    while (!busy.empty()) wait_for(Event::after(**busy.begin()));
  }

  void protect(int access) const {
    for (const auto& [address, block] : allocations) mprotect(block.pages, block.mapped, access);
  }
};
Device& device = *new Device;
std::atomic<pid_t> initialised_in = 0;  // A child of fork cannot use its parent's driver.
/// A context is the address of its ordinal's byte.
std::array<char, 16> contexts;
// The stack has no destructor, as the destructors of other objects call the driver.
thread_local std::array<const char*, 64> context_stack;
thread_local int context_depth = 0;

/// Makes a call that needs no context.
template <class Body>
int call_on_device(int ordinal, Body body) {
  if (initialised_in != getpid()) return not_initialised;
  return ordinal >= 0 && ordinal < Device::count() ? body() : invalid_device;
}

/// Counts a call, and makes it under the lock if a context is current.
template <class Body>
int call(const char* name, Body body) {
  if (initialised_in != getpid()) return not_initialised;
  if (context_depth == 0) return invalid_context;
  const std::lock_guard lock(device.mutex);
  ++device.calls[name];
  if (long& left = device.failures[name]; left > 0) return --left, invalid_value;
  return body();
}

template <class Body>
int call_in_stream(const char* name, Stream* handle, Body body) {
  return call(name, [&] {
    Stream& stream = device.stream_named(handle);
    return stream.is_destroyed ? invalid_handle : body(stream);
  });
}

template <class T, class Value>
int give(T* target, Value value) {
  *target = value;
  return 0;
}

template <class T>
int destroy(T* object) {
  delete object;
  return 0;
}

}  // namespace

extern "C" {

/// For tests: how often one of the functions that take the lock was called.
long stand_in_calls(const char* name) {
  const std::lock_guard lock(device.mutex);
  return device.calls[name];
}

/// For tests: the next `count` calls of such a function fail.
void stand_in_fail(const char* name, long count) {
  const std::lock_guard lock(device.mutex);
  device.failures[name] = count;
}

// clang-format off
int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuGetErrorString(int, const char** text) { return give(text, "the stand-in refused"); }
int cuDeviceGetCount(int* count) { return call_on_device(0, [&] { return give(count, Device::count()); }); }
int cuDeviceGet(int* handle, int ordinal) { return call_on_device(ordinal, [&] { return give(handle, ordinal); }); }
int cuDeviceGetName(char* name, int size, int ordinal) { return call_on_device(ordinal, [&] { std::strncpy(name, "stand-in", size); return 0; }); }
int cuDevicePrimaryCtxRetain(const char** context, int ordinal) { return call_on_device(ordinal, [&] { return give(context, &contexts.at(ordinal)); }); }
int cuCtxPushCurrent_v2(const char* context) { return call_on_device(0, [&] { return context != nullptr ? give(&context_stack.at(context_depth++), context) : invalid_context; }); }
int cuCtxPopCurrent_v2(void**) { return context_depth > 0 ? give(&context_depth, context_depth - 1) : invalid_context; }
int cuFuncGetAttribute(int* value, int, Kernel*) { return call(__func__, [&] { return give(value, 0); }); }
int cuFuncSetAttribute(Kernel*, int, int) { return call(__func__, [] { return 0; }); }
int cuModuleGetFunction(Kernel** kernel, Kernel* module, const char*) { return call(__func__, [&] { return give(kernel, module); }); }
int cuStreamCreate(Stream** stream, unsigned flags) { return call(__func__, [&] { return give(stream, &device.streams.emplace_back(Stream{flags == 0})); }); }
int cuStreamDestroy_v2(Stream* handle) { return call_in_stream(__func__, handle, [](Stream& stream) { return give(&stream.is_destroyed, true); }); }
int cuStreamIsCapturing(Stream* handle, int* status) { return call_in_stream(__func__, handle, [&](Stream& stream) { return give(status, stream.capture != nullptr); }); }
int cuGraphInstantiateWithFlags(Graph** replay, Graph* graph, std::uint64_t) { return call(__func__, [&] { return give(replay, new Graph(*graph)); }); }
int cuGraphDestroy(Graph* graph) { return call(__func__, [&] { return destroy(graph); }); }
int cuGraphExecDestroy(Graph* replay) { return call(__func__, [&] { return destroy(replay); }); }
int cuEventCreate(Event** event, unsigned) { return call(__func__, [&] { return give(event, new Event); }); }
int cuEventDestroy_v2(Event* event) { return call(__func__, [&] { return destroy(event); }); }
int cuEventElapsedTime(float* milliseconds, Event*, Event*) { return call(__func__, [&] { return give(milliseconds, 1); }); }
// clang-format on

int cuInit(unsigned flags) {
  if (flags != 0) return invalid_value;
  pid_t first = 0;
  const bool is_own = initialised_in.compare_exchange_strong(first, getpid()) || first == getpid();
  return is_own ? 0 : not_initialised;
}

int cuDeviceGetAttribute(int* value, int which, int ordinal) {
  const int version = static_cast<int>(setting("STAND_IN_ARCH", 80));
  return call_on_device(ordinal, [&] {
    return give(value, which == 75   ? version / 10
                       : which == 76 ? version % 10
                       : which == 16 ? 2
                                     : 227 << 10);
  });
}

int cuStreamBeginCapture_v2(Stream* handle, int /*mode*/) {
  return call_in_stream(__func__, handle, [](Stream& stream) {
    if (&stream == &device.streams.front()) return unsupported_in_capture;
    return stream.capture != nullptr ? illegal_state : give(&stream.capture, new Graph);
  });
}

int cuStreamEndCapture(Stream* handle, Graph** graph) {
  return call_in_stream(__func__, handle, [&](Stream& stream) {
    *graph = stream.capture;
    return stream.capture == nullptr ? illegal_state : give(&stream.capture, nullptr);
  });
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  return call(__func__, [&] {
    *total = Device::capacity();
    return give(free, *total - std::min(device.used, *total));
  });
}

/// A block ends as near to a forbidden page as its alignment allows.
int cuMemAlloc_v2(void** address, size_t bytes) {
  return call(__func__, [&] {
    if (bytes == 0) return invalid_value;
    if (device.used + bytes > Device::capacity()) return out_of_memory;
    const size_t page = sysconf(_SC_PAGESIZE);
    const size_t mapped = (bytes + page - 1) / page * page;
    auto* pages =
        static_cast<char*>(mmap(nullptr, mapped + page, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0));
    std::memset(pages, 0xFF, mapped);
    mprotect(pages, mapped + page, PROT_NONE);
    char* start = pages + (mapped - bytes) / alignment * alignment;
    const auto ordinal = static_cast<int>(context_stack[context_depth - 1] - contexts.data());
    device.allocations[start] = {pages, mapped, bytes, ordinal};
    device.used += bytes;
    return give(address, start);
  });
}

int cuMemFree_v2(const char* address) {
  return call(__func__, [&] {
    const Allocation block = device.allocations.at(address);
    if (device.in_use.lower_bound(address) != device.in_use.lower_bound(address + block.bytes))
      ++device.calls["release before the work ended"];
    device.wait_for_all();
    device.allocations.erase(address);
    device.used -= block.bytes;
    return munmap(block.pages, block.mapped + sysconf(_SC_PAGESIZE));
  });
}

int cuMemHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] { return posix_memalign(address, alignment, bytes); });
}

int cuMemFreeHost(void* address) {
  return call(__func__, [&] {
    device.wait_for_all();
    std::free(address);
    return 0;
  });
}

int cuPointerGetAttribute(int* value, int which, const char* address) {
  return call(__func__, [&] {
    auto after = device.allocations.upper_bound(address);
    if (after == device.allocations.begin()) return invalid_value;
    const auto& [start, block] = *--after;
    if (address >= start + block.bytes) return invalid_value;
    return give(value, which == 9 ? block.ordinal : 0);
  });
}

int cuMemcpyAsync(char* target, const char* source, size_t bytes, Stream* handle) {
  return call_in_stream(__func__, handle, [&](Stream& stream) {
    return device.add(stream, {[=] { std::memcpy(target, source, bytes); }, {target, source}});
  });
}

int cuModuleLoadData(Kernel** module, const char* cubin) {
  return call(__func__, [&] {
    std::uint64_t size = 0;
    std::memcpy(&size, cubin, sizeof size);
    std::string path = "/tmp/tenon-stand-in-XXXXXX";
    const int file = mkstemp(path.data());
    const bool is_written = write(file, cubin + sizeof size, size) == static_cast<ssize_t>(size);
    // The file stays mapped, so the next one cannot have its inode and be taken for it.
    void* library = is_written ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
    close(file);
    unlink(path.c_str());
    if (library == nullptr) return invalid_value;
    return give(module,
                new Kernel{reinterpret_cast<stand_in::Entry>(dlsym(library, "stand_in_entry")),
                           *static_cast<int*>(dlsym(library, "stand_in_bytes"))});
  });
}

int cuLaunchKernelEx(const Configuration* given, Kernel* kernel, char** parameters,
                     void** /*extra*/) {
  return call_in_stream(__func__, given->stream, [&](Stream& stream) {
    const stand_in::Index blocks = given->blocks;
    const unsigned threads = given->threads.x;
    if (blocks.x == 0 || threads == 0 || threads > 1024 || given->shared_bytes > 227U << 10U)
      return invalid_value;
    const std::vector<char> arguments(*parameters, *parameters + kernel->argument_bytes);
    std::vector<const char*> words(arguments.size() / sizeof(char*));
    std::memcpy(words.data(), arguments.data(), words.size() * sizeof(char*));
    const auto run = [=] { stand_in::run_grid(kernel->entry, arguments.data(), blocks, threads); };
    return device.add(stream, {run, words});
  });
}

int cuGraphLaunch(Graph* replay, Stream* handle) {
  return call_in_stream(__func__, handle, [&](Stream& stream) {
    for (const Task& task : *replay) device.add(stream, task);
    return 0;
  });
}

int cuEventRecord(Event* event, Stream* handle) {
  return call_in_stream(__func__, handle,
                        [&](Stream& stream) { return give(event, device.mark(stream)); });
}

int cuStreamWaitEvent(Stream* handle, Event* event, unsigned /*flags*/) {
  return call_in_stream(__func__, handle, [&](Stream& stream) {
    return device.enqueue(stream, [point = *event] { point.reach(); });
  });
}

int cuEventSynchronize(Event* event) {
  return call("wait", [&] { return device.wait_for(*event); });
}

int cuStreamSynchronize(Stream* handle) {
  return call_in_stream("wait", handle, [](Stream& stream) {
    return stream.capture != nullptr ? unsupported_in_capture
                                     : device.wait_for(device.mark(stream));
  });
}
}
