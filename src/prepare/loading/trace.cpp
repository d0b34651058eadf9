#include "prepare/loading/trace.hpp"

#include <rapidjson/writer.h>

#include "base/text.hpp"
#include "base/text_sink.hpp"

namespace tenon::prepare {
namespace {

constexpr int format_version = 1;
// Later events are dropped, so a program that runs for days keeps only its start: about 100 MB.
constexpr std::size_t most_events = 1'000'000;

std::string json_string(std::string_view name) {
  const std::string text = printable(name);
  TextSink quoted;
  rapidjson::Writer<TextSink<>>(quoted).String(text.c_str());
  return std::move(quoted.text);
}

double microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

void Trace::add(std::string_view name, const char* resource, std::int64_t priority,
                Clock::time_point start) noexcept try {
  const Clock::time_point end = Clock::now();
  const std::lock_guard lock(mutex_);
  if (events_.size() == most_events) return;
  const auto thread = threads_.try_emplace(std::this_thread::get_id(), threads_.size()).first;
  events_.push_back({std::string(name), resource, priority, start, end, thread->second});
} catch (const std::bad_alloc&) {
  // A trace is not worth a failed run.
}

std::string Trace::json() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> lines;
  lines.reserve(events_.size());
  for (const auto& [name, resource, priority, start, end, thread] : events_) {
    lines.push_back(
        formatted(R"({{"name":{},"cat":"{}","ph":"X","ts":{:.3f},"dur":{:.3f},"pid":1,"tid":{},)"
                  R"("args":{{"priority":{}}}}})",
                  json_string(name), resource, microseconds(start - origin_),
                  microseconds(end - start), thread + 1, priority));
  }
  return formatted("{{\"format_version\":{},\"traceEvents\":[\n{}\n]}}\n", format_version,
                   joined(lines, ",\n"));
}

}  // namespace tenon::prepare
