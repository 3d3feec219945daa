// Runs an ONNX model on a Mortise device, through ONNX Runtime's C API. It
// includes and links nothing of Mortise's.
//
// usage: c_onnxruntime LIBRARY DEVICE MODEL NUMBER...
//
// LIBRARY is libmortise_onnxruntime.so. The model takes the numbers as a float
// vector named x, and gives a float tensor named y, which is printed.

#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* ort;

static void Must(OrtStatus* status) {
  if (!status) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static void UseMortise(OrtEnv* env, OrtSessionOptions* options,
                       const char* library, const char* device) {
  const char* provider = "MortiseExecutionProvider";
  Must(ort->RegisterExecutionProviderLibrary(env, provider, library));
  const OrtEpDevice* const* offered = NULL;
  size_t count = 0;
  Must(ort->GetEpDevices(env, &offered, &count));
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(offered[i]), provider) != 0) continue;
    const char* keys[] = {"device", "option.cpu:threads"};
    const char* values[] = {device, "2"};
    Must(ort->SessionOptionsAppendExecutionProvider_V2(
        options, env, &offered[i], 1, keys, values, 2));
  }
  // A node that Mortise lacks is then an error.
  Must(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback",
                                  "1"));
}

static void Run(OrtSession* session, char** numbers, int64_t count) {
  OrtAllocator* allocator = NULL;
  OrtValue* x = NULL;
  OrtValue* y = NULL;
  float* elements = NULL;
  Must(ort->GetAllocatorWithDefaultOptions(&allocator));
  Must(ort->CreateTensorAsOrtValue(allocator, &count, 1,
                                   ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  Must(ort->GetTensorMutableData(x, (void**)&elements));
  for (int64_t i = 0; i < count; ++i) elements[i] = strtof(numbers[i], NULL);

  const char* input_name = "x";
  const char* output_name = "y";
  const OrtValue* input = x;
  Must(ort->Run(session, NULL, &input_name, &input, 1, &output_name, 1, &y));

  size_t size = 0;
  Must(ort->GetTensorSizeInBytes(y, &size));
  Must(ort->GetTensorMutableData(y, (void**)&elements));
  for (size_t i = 0; i < size / sizeof(float); ++i) printf("%g\n", elements[i]);
  ort->ReleaseValue(y);
  ort->ReleaseValue(x);
}

int main(int argc, char** argv) {
  if (argc < 5) {
    fputs("usage: c_onnxruntime LIBRARY DEVICE MODEL NUMBER...\n", stderr);
    return 2;
  }
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  if (!ort) return 1;
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  Must(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  Must(ort->CreateSessionOptions(&options));
  UseMortise(env, options, argv[1], argv[2]);
  Must(ort->CreateSession(env, argv[3], options, &session));
  Run(session, argv + 4, argc - 4);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return 0;
}
