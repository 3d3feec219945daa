// What the filesystem variants have in common.

#ifndef MORTISE_TESTS_CONFORMANCE_BROKEN_PATCHING_H_
#define MORTISE_TESTS_CONFORMANCE_BROKEN_PATCHING_H_

#include <chrono>
#include <map>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "mortise/sdk/abi.h"
#include "variants.h"

namespace mortise::broken {

// What a reader, writer or cursor was opened with.
struct Origin {
  mortise_fs* fs = nullptr;
  std::string path{};
  int64_t mode = 0;
};

// Remembers the origin of each handle. Thread-safe.
class Origins {
 public:
  void Set(void* handle, Origin origin) {
    const MutexLock lock(mutex_);
    origins_[handle] = std::move(origin);
  }
  Origin Get(void* handle) {
    const MutexLock lock(mutex_);
    return origins_[handle];
  }

 private:
  Mutex mutex_;
  std::map<void*, Origin> origins_ ABSL_GUARDED_BY(mutex_);
};
inline Origins origins;

inline mortise_code OpenWriterAs(int64_t mode, mortise_call* call,
                                 mortise_fs* fs, mortise_string path,
                                 const mortise_write_options* options,
                                 mortise_writer** writer) {
  mortise_write_options changed = *options;
  changed.mode = mode;
  const mortise_code code =
      real.fs.open_writer(call, fs, path, &changed, writer);
  if (!code) origins.Set(*writer, {fs, Cat(View(path)), options->mode});
  return code;
}

// Opens a writer of mode `From` as one of mode `To`.
template <int64_t From, int64_t To>
mortise_code OpenWriterSwapping(mortise_call* call, mortise_fs* fs,
                                mortise_string path,
                                const mortise_write_options* options,
                                mortise_writer** writer) {
  return OpenWriterAs(options->mode == From ? To : options->mode, call, fs,
                      path, options, writer);
}

inline bool Exists(mortise_call* call, mortise_fs* fs, mortise_string path) {
  auto info = NewStruct<mortise_file_info>();
  if (real.fs.stat(call, fs, path, 0, &info)) return false;
  mortise_release_buffer(&info.version);
  return true;
}

// Makes an empty file, or empties one.
inline void Touch(mortise_call* call, mortise_fs* fs, const std::string& path) {
  const auto options = NewStruct<mortise_write_options>();
  mortise_writer* writer = nullptr;
  if (real.fs.open_writer(call, fs, ToC(path), &options, &writer)) return;
  mortise_buffer version{};
  real.fs.commit(call, writer, &version);
  mortise_release_buffer(&version);
  real.fs.release_writer(writer);
}

// Lets `Pass` decide what becomes of each entry on its way to the sink.
template <void (*Pass)(const mortise_entry_sink&, mortise_entry)>
void AlterEntries() {
  offered.fs.next_entries = [](auto call, auto cursor, auto sink) {
    mortise_entry_sink outer = *sink;
    const mortise_entry_sink inner{
        sizeof inner, &outer, [](void* self, const mortise_entry* entry) {
          Pass(*static_cast<mortise_entry_sink*>(self), *entry);
        }};
    return real.fs.next_entries(call, cursor, &inner);
  };
}

// Stops claiming these bits, though the operations still work.
template <uint64_t Bits>
void Unclaim() {
  offered.fs.capabilities = [](auto fs) {
    return real.fs.capabilities(fs) & ~Bits;
  };
}

// Holds the window of a race open for long enough on a busy machine.
inline void Dawdle() {
  std::this_thread::sleep_for(std::chrono::milliseconds(3));
}

[[noreturn]] inline void SleepForEver() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace mortise::broken

#endif  // MORTISE_TESTS_CONFORMANCE_BROKEN_PATCHING_H_
