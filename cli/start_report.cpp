#include "start_report.hpp"

#include "system/write_file.hpp"

namespace tenon::cli {

void StartReport::declare(Arguments& arguments) {
  arguments.optional("--trace", trace_file_,
                     "Writes each task and step to this file, for Perfetto");
}

Options StartReport::with_trace(Options options) const {
  options.trace = trace_file_.has_value();
  return options;
}

Json StartReport::finish(const Engine& engine) const {
  if (trace_file_) {
    engine.wait_until_prepared();
    try {
      write_file(*trace_file_, {engine.trace()});
    } catch (const Error& error) {
      throw error.at(printable(*trace_file_));
    }
  }
  const Stats stats = engine.stats();
  return {
      {"seconds", stats.seconds}, {"bytes", stats.bytes},   {"unread_bytes", stats.unread_bytes},
      {"counts", stats.counts},   {"misses", stats.misses}, {"threads", stats.threads},
      {"tuning", stats.tuning},   {"notes", stats.notes}};
}

}  // namespace tenon::cli
