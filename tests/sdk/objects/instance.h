// A bucket of a test's own as a filesystem, with no plugin and no host between.

#ifndef MORTISE_TESTS_SDK_OBJECTS_INSTANCE_H_
#define MORTISE_TESTS_SDK_OBJECTS_INSTANCE_H_

#include <map>

#include "mortise/sdk/plugin.h"
#include "support/testing.h"

namespace mortise::objects {

inline constexpr size_t kMib = 1 << 20;

// The declared options with their defaults, but for those in `values`. It
// hardly waits between retries.
class Configuration {
 public:
  Configuration(const std::vector<Option>& declared,
                std::map<std::string, std::string> values)
      : values_(std::move(values)) {
    values_.emplace("retry_wait_ms", "1");
    for (const Option& option : declared)
      values_.emplace(option.name, option.default_value);
    for (const auto& [name, value] : values_)
      pairs_.push_back({ToC(name), ToC(value)});
  }

  Config config() const {
    static constexpr mortise_services kNone{
        sizeof kNone, nullptr,
        [](const mortise_services*, mortise_string) -> const void* {
          return nullptr;
        }};
    const mortise_config config{sizeof config, &kNone,        ToC("test"),
                                ToC("bucket"), pairs_.data(), pairs_.size()};
    return Config(&config);
  }

 private:
  std::map<std::string, std::string> values_;
  std::vector<mortise_pair> pairs_;
};

inline absl::StatusOr<std::string> Write(FileSystem& files,
                                         std::string_view path,
                                         std::string_view content,
                                         const WriteOptions& options = {},
                                         const Context& context = kForever) {
  MORTISE_ASSIGN_OR_RETURN(const auto writer,
                           files.OpenWriter(context, path, options));
  MORTISE_RETURN_IF_ERROR(writer->Write(context, content));
  return writer->Commit(context);
}

inline absl::StatusOr<std::string> Read(Reader& reader, uint64_t offset,
                                        size_t size,
                                        const Context& context = kForever) {
  std::string bytes(size, '\0');
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                           reader.ReadAt(context, offset, bytes));
  bytes.resize(count);
  return bytes;
}

// The sorted names in a directory. That of a directory ends in '/'.
inline std::vector<std::string> Listing(FileSystem& files,
                                        std::string_view path) {
  const auto cursor = Must(files.OpenCursor(kForever, path, 0));
  std::vector<std::string> names;
  for (std::vector<Entry> batch;
       !(batch = Must(cursor->Next(kForever))).empty();) {
    for (const Entry& entry : batch)
      names.push_back(entry.name +
                      (entry.info.kind == Kind::kDirectory ? "/" : ""));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace mortise::objects

#endif  // MORTISE_TESTS_SDK_OBJECTS_INSTANCE_H_
