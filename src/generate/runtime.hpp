// The files that the generator carries: its templates, and the headers of tenon/embed.
#pragma once

#include "system/write_file.hpp"

namespace tenon::generate {

/// A file of generate/templates, with each @key@ replaced. The values are not searched again.
std::string filled_template(std::string_view name,
                            const std::map<std::string, std::string>& values);

/// A generated folder has its own copy of the runtime. That copy's folder, namespace, macros and
/// include guards carry a hash of its text, so models from any releases can meet in one program.
struct Runtime {
  std::string folder;
  std::string name_space;
  std::string macro_prefix;

  static Runtime current();
  Files files(bool with_kokkos) const;
};

}  // namespace tenon::generate
