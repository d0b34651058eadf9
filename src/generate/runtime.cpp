#include "generate/runtime.hpp"

#include <algorithm>

#include "base/embedded_file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace tenon {

std::span<const EmbeddedFile> runtime_sources();
std::span<const EmbeddedFile> generator_templates();

namespace generate {
namespace {

/// The one header that all releases share as it is.
constexpr std::string_view shared_header = "sarray.hpp";

void replace_all(std::string& text, std::string_view old, std::string_view replacement) {
  for (size_t at = text.find(old); at != std::string::npos;
       at = text.find(old, at + replacement.size())) {
    text.replace(at, old.size(), replacement);
  }
}

std::string macro_case(std::string text) {
  for (char& letter : text) {
    letter = letter == '.'                    ? '_'
             : letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A')
                                              : letter;
  }
  return text;
}

}  // namespace

std::string filled_template(std::string_view name,
                            const std::map<std::string, std::string>& values) {
  std::string_view rest =
      std::ranges::find(generator_templates(), name, &EmbeddedFile::name)->content;
  std::string text;
  for (size_t start = rest.find('@'); start != std::string_view::npos; start = rest.find('@')) {
    const size_t end = rest.find('@', start + 1);
    text.append(rest.substr(0, start))
        .append(values.at(std::string(rest.substr(start + 1, end - start - 1))));
    rest.remove_prefix(end + 1);
  }
  return text.append(rest);
}

Runtime Runtime::current() {
  std::string all;
  for (const auto& [name, content] : runtime_sources()) all.append(name).append(content);
  const std::string tag = to_string(digest_of(all)).substr(0, 8);
  return {"tenon_" + tag, "runtime_" + tag, formatted("TENON_{}_", macro_case(tag))};
}

Files Runtime::files(bool with_kokkos) const {
  Files files;
  for (const auto& [name, content] : runtime_sources()) {
    if (name.starts_with("kokkos") && !with_kokkos) continue;
    std::string& text = files[formatted("{}/{}", folder, name)] = content;
    if (name == shared_header) continue;
    replace_all(text, "TENON_", macro_prefix);
    replace_all(text, "namespace tenon::", formatted("namespace tenon::{}::", name_space));
    if (!name.ends_with(".hpp")) continue;
    // #pragma once would take copies in two folders for different headers.
    replace_all(
        text, "#pragma once",
        formatted("#ifndef {0}{1}\n#define {0}{1}", macro_prefix, macro_case(std::string(name))));
    text += "\n#endif\n";
  }
  return files;
}

}  // namespace generate
}  // namespace tenon
