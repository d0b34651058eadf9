// The C interface of tenon::mpi.
#include "tenon/mpi.h"

#include "handles.hpp"
#include "mpi/group.hpp"

using namespace tenon;
using namespace tenon::c;

namespace {

/// MPI_Comm_f2c is valid only while MPI is running. At other times this returns MPI_COMM_NULL, and
/// Group's constructor reports the error.
MPI_Comm from_fortran(MPI_Fint comm) {
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  return has_begun && !has_ended ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
}

}  // namespace

tenon_status tenon_mpi_engine_create(MPI_Comm comm, const char* path, const tenon_options* options,
                                     tenon_engine** engine) {
  return guarded([&] {
    mpi::together(comm, [&] {
      *required(engine, "engine") = nullptr;
      required(path, "path");
    });
    Engine loaded = mpi::load(comm, path, options_of(options));
    *engine = new tenon_engine(std::move(loaded), printable(path));
  });
}

int tenon_mpi_agree(MPI_Comm comm, int status, const char* message) {
  try {
    const mpi::Failure first = mpi::Group(comm).first_failure({status, message ? message : ""});
    if (first.code != 0) record_message(first.message.c_str());
    return first.code;
  } catch (...) {
    return record_failure();
  }
}

tenon_status tenon_mpi_engine_create_f(MPI_Fint comm, const char* path,
                                       const tenon_options* options, tenon_engine** engine) {
  return tenon_mpi_engine_create(from_fortran(comm), path, options, engine);
}

int tenon_mpi_agree_f(MPI_Fint comm, int status, const char* message) {
  return tenon_mpi_agree(from_fortran(comm), status, message);
}
