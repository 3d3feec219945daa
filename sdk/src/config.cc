#include "mortise/sdk/config.h"

#include <stdexcept>

#include "absl/strings/numbers.h"
#include "base/option_range.h"
#include "mortise/sdk/filesystem.h"
#include "mortise/services.h"

namespace mortise {
namespace {

template <typename T>
T Parse(std::string_view option, std::string_view text,
        bool (*parse)(absl::string_view, T*)) {
  T value{};
  if (!parse({text.data(), text.size()}, &value)) {
    throw std::logic_error(
        Cat("option ", Quote(option), " is read as a type that it lacks"));
  }
  return value;
}

}  // namespace

template <typename Table>
Table Services::Find(std::string_view id) const {
  return ReadStruct(
      static_cast<const Table*>(services_->find(services_, ToC(id))));
}

void Services::Log(int32_t level, std::string_view message) const {
  const auto service = Find<mortise_log_service>(MORTISE_LOG_SERVICE);
  if (service.log) service.log(service.self, level, ToC(message));
}

void Services::Count(std::string_view name, int64_t amount) const {
  const auto service = Find<mortise_counter_service>(MORTISE_COUNTER_SERVICE);
  if (service.add) service.add(service.self, ToC(name), amount);
}

absl::StatusOr<std::unique_ptr<FileSystem>> Services::Files() const {
  const auto service = Find<mortise_files_service>(MORTISE_FILES_SERVICE);
  if (!service.table) {
    return Error(MORTISE_UNIMPLEMENTED,
                 "this host does not let a plugin open other stores");
  }
  return Import(service.table, Handle<mortise_fs>(service.fs));
}

absl::StatusOr<Credentials> Services::FetchCredentials(
    const Context& context, std::string_view scheme,
    std::string_view authority) const {
  const auto service =
      Find<mortise_credential_service>(MORTISE_CREDENTIAL_SERVICE);
  if (!service.fetch) {
    return Error(MORTISE_NOT_FOUND, "the host has no credential callback");
  }
  Credentials credentials;
  const mortise_pair_sink sink{
      sizeof sink, &credentials,
      [](void* self, mortise_string name, mortise_string value) noexcept {
        static_cast<Credentials*>(self)->values[std::string(View(name))] =
            View(value);
      }};
  MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
    return service.fetch(call, service.self, ToC(scheme), ToC(authority), &sink,
                         &credentials.expires_ns);
  }));
  return credentials;
}

std::string_view Config::Text(std::string_view option) const {
  for (const mortise_pair& pair :
       std::span(config_.options, config_.option_count)) {
    if (View(pair.name) == option) return View(pair.value);
  }
  throw std::logic_error(Cat("option ", Quote(option), " is not declared"));
}

bool Config::Bool(std::string_view option) const {
  return Parse<bool>(option, Text(option), absl::SimpleAtob);
}

int64_t Config::Integer(std::string_view option) const {
  return Parse<int64_t>(option, Text(option), absl::SimpleAtoi);
}

absl::StatusOr<int64_t> Config::IntegerIn(std::string_view option,
                                          int64_t least, int64_t most) const {
  const int64_t value = Integer(option);
  MORTISE_RETURN_IF_ERROR(CheckRange(option, value, least, most));
  return value;
}

double Config::Real(std::string_view option) const {
  return Parse<double>(option, Text(option), absl::SimpleAtod);
}

}  // namespace mortise
