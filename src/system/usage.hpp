// What the whole process has used, as the system counts it.
#pragma once

#include <cstdint>

namespace tenon {

struct Usage {
  double processor_seconds = 0;
  std::int64_t minor_faults = 0;
  std::int64_t major_faults = 0;
  std::int64_t storage_bytes = 0;  ///< Read from storage, and not from the page cache.
};

Usage usage_so_far();

std::int64_t physical_memory_bytes();

/// The most resident memory that the process has had, mapped pages included.
std::int64_t peak_resident_bytes();

}  // namespace tenon
