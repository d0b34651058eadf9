/* Tenon's C interface. docs/c.md has a whole program. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* No function throws, prints or exits. One that fails sets the handle that it was to make to NULL.
 */
typedef enum tenon_status {
  TENON_OK = 0,
  TENON_INVALID_MODEL = 1, /* The model breaks the ONNX specification. */
  TENON_UNSUPPORTED = 2,   /* The model is valid, but needs something that Tenon lacks. */
  TENON_INVALID_INPUT = 3, /* An argument is wrong. */
  TENON_SYSTEM_ERROR = 4   /* A file, the memory or a device failed. */
} tenon_status;

/* Why this thread's latest failed call failed. The text lasts until its next failure. */
const char* tenon_error_message(void);

/* "major.minor.patch" */
const char* tenon_version(void);

/* Tensors */

/* The values are those of ONNX's TensorProto.DataType. */
enum {
  TENON_FLOAT32 = 1,
  TENON_UINT8 = 2,
  TENON_INT8 = 3,
  TENON_UINT16 = 4,
  TENON_INT16 = 5,
  TENON_INT32 = 6,
  TENON_INT64 = 7,
  TENON_BOOL = 9,
  TENON_FLOAT16 = 10,
  TENON_FLOAT64 = 11,
  TENON_UINT32 = 12,
  TENON_UINT64 = 13,
  TENON_BFLOAT16 = 16
};
enum { TENON_HOST = 0, TENON_DEVICE = 1 };
enum { TENON_MAX_RANK = 12 };

/* Borrowed elements: (i, j, ...) is at data + i * strides[0] + j * strides[1] + ... Strides count
 * elements, and may be zero or negative. */
typedef struct tenon_tensor {
  void* data;
  int32_t type;
  int32_t location;
  int32_t rank;
  int64_t shape[TENON_MAX_RANK];
  int64_t strides[TENON_MAX_RANK];
} tenon_tensor;

/* Row-major, on the host. A wrong argument is reported by the call that gets the tensor. */
tenon_tensor tenon_view(const void* data, int32_t type, int32_t rank, const int64_t* shape);

/* Stands for a tensor that a context's run leaves out. See tenon_context_bind. */
tenon_tensor tenon_none(void);

/* Options */

typedef struct tenon_options tenon_options;

tenon_status tenon_options_create(tenon_options** options);
void tenon_options_destroy(tenon_options* options);

/* The names are device, threads, precision, isa, cache_dir, memory_budget (in bytes), seed and
 * timeout (in seconds), with the meanings of tenon::Options. dim:NAME fixes the model's dimension NAME,
 * and limit:NAME changes that member of tenon::Limits. Each setting of override names an input that
 * has an initializer, and makes it one that every call gives, after the others. Each setting of
 * derive adds a step of differentiation, such as gradient:x. */
tenon_status tenon_options_set(tenon_options* options, const char* name, const char* value);

/* Calls work(job, 0) to work(job, count - 1), on any threads, and returns when all have ended. */
typedef void tenon_executor(void* user, int count, void (*work)(void* job, int part), void* job);
/* Replaces Tenon's thread pool. */
tenon_status tenon_options_set_executor(tenon_options* options, tenon_executor* executor,
                                        void* user);

/* Engines */

/* A compiled model. Any number of threads may run it at once. */
typedef struct tenon_engine tenon_engine;

/* `options` may be NULL, and is not needed afterwards. */
tenon_status tenon_engine_create(const char* path, const tenon_options* options,
                                 tenon_engine** engine);
tenon_status tenon_engine_from_bytes(const void* model, size_t size, const tenon_options* options,
                                     tenon_engine** engine);
/* Like every function that destroys, it accepts NULL. */
void tenon_engine_destroy(tenon_engine* engine);

/* An input or an output as the model declares it. */
typedef struct tenon_port {
  const char* name; /* It lasts as long as the engine. */
  int32_t type;
  int32_t rank;                  /* -1 if it is not declared. */
  int64_t shape[TENON_MAX_RANK]; /* -1 where each call chooses the size. */
} tenon_port;

size_t tenon_engine_input_count(const tenon_engine* engine);
size_t tenon_engine_output_count(const tenon_engine* engine);
tenon_status tenon_engine_input(const tenon_engine* engine, size_t position, tenon_port* port);
tenon_status tenon_engine_output(const tenon_engine* engine, size_t position, tenon_port* port);

/* An output of strings, such as a classifier's label, is TENON_INT64 here, and holds the numbers of
 * classes, from 0. A ZipMap's scores have a class for each column. Any other output has none. */
size_t tenon_engine_class_count(const tenon_engine* engine, size_t output);
/* The name is UTF-8, and lasts as long as the engine. */
tenon_status tenon_engine_class_name(const tenon_engine* engine, size_t output, int64_t number,
                                     const char** name);

/* Tensors are in the model's order. The outputs must have the results' types and shapes. They may
 * overlap the inputs, but not each other. It returns when they are written. */
tenon_status tenon_engine_run(const tenon_engine* engine, const tenon_tensor* inputs,
                              size_t input_count, const tenon_tensor* outputs, size_t output_count);

/* The same for a simulation's own arrays, on the host. Each tensor has any number of sample axes,
 * and then the axes of one sample. Axes of size 1 do not count. float32 and float64 stand in for
 * each other. A model that has no free batch axis is run once for each sample. */
tenon_status tenon_engine_run_samples(const tenon_engine* engine, const tenon_tensor* inputs,
                                      size_t input_count, const tenon_tensor* outputs,
                                      size_t output_count);

/* Contexts */

/* One thread's working memory. It keeps its engine's model alive. */
typedef struct tenon_context tenon_context;

tenon_status tenon_context_create(const tenon_engine* engine, tenon_context** context);
void tenon_context_destroy(tenon_context* context);

/* The cudaStream_t of its later runs. With tensors on the device, a run returns once its work is
 * in the stream. */
tenon_status tenon_context_set_stream(tenon_context* context, void* stream);
/* Waits for such runs, and fails if one of them did. */
tenon_status tenon_context_synchronize(tenon_context* context);

/* From now on the context keeps this output, and it is the value of this input in the next run.
 * Pass tenon_none() for the output, and for the input unless you want to set it. */
tenon_status tenon_context_bind(tenon_context* context, const char* output, const char* input);
/* Takes the last positions off every bound state. Each must be one that grows, as a cache does. */
tenon_status tenon_context_drop_last(tenon_context* context, int64_t positions);

/* Writes into the caller's buffers, as tenon_engine_run does. */
tenon_status tenon_context_run(tenon_context* context, const tenon_tensor* inputs,
                               size_t input_count, const tenon_tensor* outputs,
                               size_t output_count);
/* For results whose shapes are not known. It fills `results` with views of the context's own
 * memory, which last until its next run. */
tenon_status tenon_context_compute(tenon_context* context, const tenon_tensor* inputs,
                                   size_t input_count, tenon_tensor* results, size_t result_count);

#ifdef __cplusplus
}
#endif

#endif
