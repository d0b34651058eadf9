// Files that stay in JavaScript's memory, so that only packed weights take WebAssembly memory.
#pragma once

#include "system/byte_source.hpp"

namespace tenon::js {

/// `number` is the file's place in the list that src/instance.js keeps.
std::shared_ptr<const ByteSource> open_host_file(int number);

/// Any number of zeros, in place of a file that has yet to be fetched.
std::shared_ptr<const ByteSource> absent_file();

}  // namespace tenon::js
