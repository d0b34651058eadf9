# The examples use the public interface alone.
function(tenon_add_example name)
  add_executable(tenon_${name} ${ARGN})
  set_target_properties(tenon_${name} PROPERTIES OUTPUT_NAME tenon-${name})
  tenon_compiler_options(tenon_${name})
  target_link_libraries(tenon_${name} PRIVATE tenon::tenon)
endfunction()

tenon_add_example(minimal minimal/main.cpp)
tenon_add_example(demo surrogate/demo.cpp)
tenon_add_example(molecular-dynamics molecular_dynamics/main.cpp molecular_dynamics/plot.cpp)

tenon_add_example(detect detect/decode.cpp detect/draw.cpp detect/image.cpp detect/labels.cpp
  detect/main.cpp)
tenon_use_headers(tenon_detect nlohmann/json.hpp nlohmann-json3-dev)
tenon_use_headers(tenon_detect stb/stb_image.h libstb-dev)
