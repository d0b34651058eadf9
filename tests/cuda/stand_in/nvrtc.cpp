// A stand-in for NVRTC. Its "cubin" is a length and then a shared library for this processor. A
// file in device/ replaces the header of the same name.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

constexpr std::array architectures{70, 75, 80, 86, 89, 90};

struct Program {
  std::string entry;
  fs::path folder;
  std::string log;
  std::string cubin;
};

std::string read(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

int give(const std::string& bytes, char* target) {
  std::copy(bytes.begin(), bytes.end(), target);
  return 0;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = 0;
  *minor = STAND_IN_VERSION;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = architectures.size();
  return 0;
}

int nvrtcGetSupportedArchs(int* versions) {
  std::copy(architectures.begin(), architectures.end(), versions);
  return 0;
}

int nvrtcCreateProgram(Program** program, const char* source, const char* name, int count,
                       const char* const* headers, const char* const* names) {
  std::string folder = fs::temp_directory_path() / "tenon-stand-in-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  *program = new Program{name, folder};
  for (int i = 0; i < count; ++i) {
    const fs::path replacement = fs::path(STAND_IN_SOURCES) / "device" / names[i];
    std::ofstream((*program)->folder / names[i])
        << (fs::exists(replacement) ? read(replacement) : headers[i]);
  }
  std::ofstream((*program)->folder / "kernel.cpp")
      << source << "namespace tenon::cuda {\n"
      << "extern \"C\" __attribute__((visibility(\"default\")))\n"
      << "void stand_in_entry(stand_in::Machine* given, const void* arguments) {\n"
      << "  stand_in::machine = given;\n"
      << "  using Arguments = decltype(stand_in::arguments_of(" << name << "));\n"
      << "  " << name << "(*static_cast<const Arguments*>(arguments));\n}\n"
      << "extern \"C\" __attribute__((visibility(\"default\")))\n"
      << "const int stand_in_bytes = sizeof(stand_in::arguments_of(" << name << "));\n}\n";
  return 0;
}

int nvrtcCompileProgram(Program* program, int /*count*/, const char* const* options) {
  const int version = std::atoi(options[0] + std::string(options[0]).find('_') + 1);
  const std::string command = "cd '" + program->folder.string() + "' && " STAND_IN_COMPILE +
                              " -D__CUDA_ARCH__=" + std::to_string(10 * version) +
                              " -shared -nostdlib kernel.cpp -lgcc -o kernel.so 2>log";
  const int status = std::system(command.c_str());
  program->log = read(program->folder / "log");
  const std::string library = read(program->folder / "kernel.so");
  const std::uint64_t size = library.size();
  program->cubin = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
  return status == 0 ? 0 : 6;
}

int nvrtcDestroyProgram(Program** program) {
  fs::remove_all((*program)->folder);
  delete *program;
  return 0;
}

// clang-format off
int nvrtcGetProgramLogSize(Program* program, std::size_t* size) { *size = program->log.size(); return 0; }
int nvrtcGetProgramLog(Program* program, char* log) { return give(program->log, log); }
int nvrtcGetCUBINSize(Program* program, std::size_t* size) { *size = program->cubin.size(); return 0; }
int nvrtcGetCUBIN(Program* program, char* cubin) { return give(program->cubin, cubin); }
int nvrtcGetPTXSize(Program* program, std::size_t* size) { return nvrtcGetCUBINSize(program, size); }
int nvrtcGetPTX(Program* program, char* ptx) { return nvrtcGetCUBIN(program, ptx); }
// clang-format on
}
