// What the back end asks of a WebGPU device. It only gives orders, and never waits: in a browser,
// bindings/js/src/webgpu.js carries them out once the call has returned.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace tenon::webgpu {

/// Device memory holds every element in one of these.
using Word = std::int32_t;
inline constexpr std::int64_t word_bytes = sizeof(Word);

/// The defaults are those that every adapter has.
struct Limits {
  std::int64_t buffer_bytes = 128 << 20;  ///< Of a buffer that can be bound whole.
  int storage_buffers = 8;                ///< Of one shader.
  int workgroups = 65535;                 ///< Of one dispatch.
  int workgroup_threads = 256;
  int workgroup_bytes = 16384;
};

/// A position in a buffer, in words.
struct Spot {
  int buffer;
  int offset;
};

/// A segment is the orders up to a `submit`, and its answer is what it reads back.
class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual std::string name() const = 0;
  virtual Limits limits() const = 0;

  /// Returns its number.
  virtual int add_buffer(int words) = 0;
  /// It lasts until the orders that name it are done.
  virtual void remove_buffer(int buffer) noexcept = 0;
  /// This takes effect before any order of the segment.
  virtual void write(Spot target, std::span<const Word> words) = 0;

  /// Returns its number. Binding 0 is a uniform of `argument_words`, and the rest are storage.
  virtual int add_shader(const std::string& source, int argument_words,
                         std::span<const int> is_written) = 0;

  virtual void dispatch(int shader, int workgroups, Spot arguments,
                        std::span<const int> buffers) = 0;
  virtual void copy(Spot source, Spot target, int words) = 0;
  /// Appends the words to the segment's answer.
  virtual void read_back(Spot source, int words) = 0;
  virtual void submit(int subject) = 0;

  /// Moves on to the call's next answer about this subject, if the device has given it. A subject
  /// is a number that pairs answers with segments when the call is repeated. Throws if the device
  /// failed.
  virtual bool open_answer(int subject) = 0;
  /// Takes the next words of the open answer.
  virtual void take_answer(std::span<Word> words) = 0;
};

/// Ends a call that must wait for an answer. JavaScript awaits the device and then makes the same
/// call again, and the segments that have answers are not repeated.
struct Suspended : std::exception {
  const char* what() const noexcept override { return "the run is waiting for WebGPU"; }
};

/// The browser's device. Outside a browser this throws.
std::unique_ptr<Gpu> connect();

/// A device that drops its orders, and answers at once with zeros.
std::unique_ptr<Gpu> null_gpu(const Limits& limits = {});

}  // namespace tenon::webgpu
