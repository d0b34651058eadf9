#include "plan/census.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tenon::plan {
namespace {

/// The comment that opens a source file, as one line that ends in a space.
std::string opening_comment(std::string_view source) {
  std::string comment;
  while (source.starts_with("//")) {
    const std::string_view line = source.substr(0, source.find('\n'));
    if (line.size() > 3) comment.append(line.substr(3)).push_back(' ');
    source.remove_prefix(std::min(source.size(), line.size() + 1));
  }
  return comment;
}

/// Without its full stop. An ellipsis does not end it.
std::string_view first_sentence(std::string_view text) {
  size_t end = text.find(". ");
  while (end != std::string_view::npos && text.substr(0, end).ends_with('.'))
    end = text.find(". ", end + 1);
  return text.substr(0, end);
}

}  // namespace

std::vector<std::string> parameters_in(std::string_view list) {
  std::vector<std::string> names(list.empty() ? 0 : 1);
  bool is_remark = false;
  for (const char letter : list) {
    if (letter == '(' || letter == ')') {
      is_remark = letter == '(';
    } else if (!is_remark && letter == ',') {
      names.emplace_back();
    } else if (!is_remark && letter != ' ') {
      names.back() += letter;
    }
  }
  return names;
}

Census census_of_files(std::span<const EmbeddedFile> files, std::string_view extension) {
  constexpr std::string_view heading = "Settings: ";
  Census census;
  for (const auto& [name, content] : files) {
    if (!name.ends_with(extension)) continue;
    const std::string comment = opening_comment(content);
    const size_t at = comment.find(heading);
    const std::string settings = at == std::string::npos ? "" : comment.substr(at + heading.size());
    census.push_back({std::string(name.substr(0, name.size() - extension.size())),
                      std::string(first_sentence(comment)),
                      parameters_in(first_sentence(settings))});
  }
  std::ranges::sort(census, {}, &KernelFamily::name);
  return census;
}

void check_launch(const Census& census, std::string_view name,
                  const std::vector<std::string>& parameters) {
  const auto family = std::ranges::find(census, name, &KernelFamily::name);
  if (family == census.end()) fail_system("the kernel {} is not in the census", name);
  if (family->parameters != parameters) {
    fail_system("the kernel {} is launched with [{}], but the census gives it [{}]", name,
                joined(parameters), joined(family->parameters));
  }
}

}  // namespace tenon::plan
