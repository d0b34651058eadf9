# tenon_embed_files(TARGET NAME FILE...) compiles the files' bytes into the target, as the function
# `std::span<const EmbeddedFile> tenon::NAME()` (see src/base/embedded_file.hpp).
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(tenon_embed_files target name)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
    add_custom_command(OUTPUT ${source} DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
      COMMAND ${CMAKE_COMMAND} -Dname=${name} -Dsource=${source} "-Dfiles=${ARGN}"
        -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    target_sources(${target} PRIVATE ${source})
  endfunction()
  return()
endif()

set(rows "")
foreach(path IN LISTS files)
  cmake_path(GET path FILENAME file_name)
  file(SIZE ${path} size)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND rows "      {\"${file_name}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(WRITE ${source} "#include \"base/embedded_file.hpp\"

namespace tenon {
std::span<const EmbeddedFile> ${name}() {
  static constexpr EmbeddedFile files[] = {
${rows}  };
  return files;
}
}  // namespace tenon
")
