#include "options.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/option_scopes.h"
#include "base/urls.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

#define MORTISE_HOST_OPTION(name, type, standard, help)                     \
  {                                                                         \
    sizeof(mortise_option), MORTISE_STRING(name), MORTISE_STRING(standard), \
        MORTISE_STRING(help), MORTISE_OPTION_##type, 0                      \
  }

constexpr mortise_option kHostOptions[] = {
    MORTISE_HOST_OPTION("validate", BOOL, "false",
                        "Check the rules of the contract on every call"),
    MORTISE_HOST_OPTION(
        "stats", BOOL, "false",
        "Count the calls, errors, bytes and time of each operation"),
    MORTISE_HOST_OPTION(
        "trace", TEXT, "",
        "Write every call to this local file, as a Chrome trace"),
    MORTISE_HOST_OPTION(
        "fault_rate", REAL, "0",
        "Fail this share of calls, from 0 to 1, with UNAVAILABLE"),
    MORTISE_HOST_OPTION("fault_seed", INTEGER, "0", "Decides which calls fail"),
    MORTISE_HOST_OPTION("fault_operations", TEXT, "",
                        "Fail only these slots, such as read_at,commit"),
    MORTISE_HOST_OPTION(
        "block_cache_mib", INTEGER, "0",
        "Keep this much of what is read from a store in memory"),
    MORTISE_HOST_OPTION(
        "block_size_kib", INTEGER, "256",
        "The block cache reads blocks of this size, a power of two"),
    MORTISE_HOST_OPTION("block_age_ms", INTEGER, "600000",
                        "The cache reads a block again after this long"),
    MORTISE_HOST_OPTION("metadata_age_ms", INTEGER, "0",
                        "Remember stats and listings, and so miss the changes "
                        "of others, for this long"),
    MORTISE_HOST_OPTION("metadata_entries", INTEGER, "100000",
                        "Remember at most this many stats and listed entries"),
    MORTISE_HOST_OPTION(
        "attempts", INTEGER, "1",
        "Try a call that is safe to repeat up to this many times"),
    MORTISE_HOST_OPTION(
        "backoff_ms", INTEGER, "50",
        "Wait up to this long before the second attempt; it then doubles"),
    MORTISE_HOST_OPTION("requests_per_second", INTEGER, "0",
                        "Limit the calls to a store; 0 is no limit"),
    MORTISE_HOST_OPTION("bytes_per_second", INTEGER, "0",
                        "Limit the bytes read and written; 0 is no limit"),
    MORTISE_HOST_OPTION("host_read_ahead_mib", INTEGER, "128",
                        "Memory for reading ahead in slow stores that do not "
                        "do so themselves; 0 switches that off"),
    MORTISE_HOST_OPTION(
        "hang_timeout_ms", INTEGER, "300000",
        "End an isolated plugin that leaves a call unanswered this "
        "long; 0 waits for ever"),
    MORTISE_HOST_OPTION(
        "fallback", TEXT, "cpu:0",
        "The device that runs the ops that a device lacks; empty "
        "forbids that"),
    MORTISE_HOST_OPTION("graph", BOOL, "true",
                        "Give functions to a device's compiler, if it has one"),
    MORTISE_HOST_OPTION("graph_bytes", INTEGER, "1073741824",
                        "The memory that a device's compiled graphs may hold"),
    MORTISE_HOST_OPTION("graph_cache", TEXT, "",
                        "The folder for saved graphs; by default "
                        "$MORTISE_GRAPH_CACHE, or mortise/graphs in the user's "
                        "cache folder"),
    MORTISE_HOST_OPTION(
        "graph_cache_bytes", INTEGER, "4294967296",
        "The most that is kept in that folder; 0 saves nothing"),
};

#undef MORTISE_HOST_OPTION

// What can be set on an offer. Its own option hides one of the host's, so that
// the host can gain options without breaking a plugin.
std::vector<OptionSpec> Settable(const OfferSpec& offer) {
  std::vector<OptionSpec> options = offer.options;
  for (const mortise_option& option : kHostOptions)
    options.push_back(SpecOf(option));
  return options;
}

const OptionSpec* Named(const std::vector<OptionSpec>& options,
                        std::string_view name) {
  const auto found =
      std::find_if(options.begin(), options.end(),
                   [&](const auto& each) { return each.name == name; });
  return found == options.end() ? nullptr : &*found;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a.substr(0, 100)) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t swapped =
          diagonal + (absl::ascii_tolower(letter) != b[j - 1]);
      diagonal = row[j];
      row[j] = std::min({swapped, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

absl::Status NoSuchOption(const std::vector<OptionSpec>& options,
                          std::string_view scope, std::string_view name) {
  const auto nearest = std::min_element(
      options.begin(), options.end(), [&](const auto& a, const auto& b) {
        return EditDistance(name, a.name) < EditDistance(name, b.name);
      });
  return Error(MORTISE_INVALID_ARGUMENT, "there is no option ", Quote(name),
               scope.empty() ? "" : Cat(" for ", Quote(scope)),
               "; the nearest is ", Quote(nearest->name));
}

absl::StatusOr<OptionScope> ParseScope(std::string_view text) {
  const Uri uri = ParseUri(text);
  if (uri.origin.empty()) return OptionScope(text);
  if (uri.path != "/") {
    return Error(MORTISE_INVALID_ARGUMENT, "the scope ", Quote(text),
                 " has a path; options go with a scheme or a bucket");
  }
  return OptionScope(uri.scheme, uri.authority);
}

template <typename T>
T Number(const std::string& text) {
  T value{};
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

std::span<const mortise_option> HostOptions() { return kHostOptions; }

absl::StatusOr<std::string> ParseOptionValue(const OptionSpec& option,
                                             std::string_view text) {
  const absl::string_view bare =
      absl::StripAsciiWhitespace({text.data(), text.size()});
  const char* wanted = nullptr;
  if (option.type == MORTISE_OPTION_BOOL) {
    bool value = false;
    if (absl::SimpleAtob(bare, &value)) return value ? "true" : "false";
    wanted = "true or false";
  } else if (option.type == MORTISE_OPTION_INTEGER) {
    int64_t value = 0;
    if (absl::SimpleAtoi(bare, &value)) return Cat(value);
    wanted = "a whole number";
  } else if (option.type == MORTISE_OPTION_REAL) {
    double value = 0;
    if (absl::SimpleAtod(bare, &value) && std::isfinite(value)) {
      char digits[32];
      return std::string(digits,
                         std::to_chars(digits, std::end(digits), value).ptr);
    }
    wanted = "a number, such as 0.5";
  } else {
    return std::string(text);
  }
  return Error(
      MORTISE_INVALID_ARGUMENT, "option ", option.name, " must be ", wanted,
      option.flags & MORTISE_OPTION_SECRET ? "" : Cat(", not ", Quote(text)));
}

absl::Status Options::Set(const std::vector<Claim>& claims,
                          std::string_view scope_text, std::string_view name,
                          std::string_view value) {
  MORTISE_ASSIGN_OR_RETURN(const OptionScope scope, ParseScope(scope_text));
  std::vector<OptionSpec> known;
  if (scope.offer().empty()) known = Settable({});
  std::set<const OfferSpec*> affected;
  bool secret = false;
  for (const Claim& claim : claims) {
    if (!scope.offer().empty() && scope.offer() != claim.offer->name) continue;
    const std::vector<OptionSpec> own = Settable(*claim.offer);
    known.insert(known.begin(), own.begin(), own.end());
    if (const OptionSpec* option = Named(own, name)) {
      MORTISE_RETURN_IF_ERROR(ParseOptionValue(*option, value).status());
      affected.insert(claim.offer);
      secret |= (option->flags & MORTISE_OPTION_SECRET) != 0;
    }
  }
  if (known.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT, "no plugin that is loaded offers ",
                 Quote(scope.offer()), ", so it has no options");
  }
  const OptionSpec* option = Named(known, name);
  if (!option) return NoSuchOption(known, scope_text, name);
  MORTISE_RETURN_IF_ERROR(ParseOptionValue(*option, value).status());

  const MutexLock lock(mutex_);
  for (const auto& each : in_use_) {
    const auto& [offer, authority] = each.first;
    const OptionScope instance(offer->name, authority);
    if (affected.contains(offer) &&
        absl::c_linear_search(instance.KeysOutwards(), scope.key())) {
      return Error(MORTISE_FAILED_PRECONDITION, "option ", name,
                   " comes too late: ", Quote(instance.key()), " is in use");
    }
  }
  values_[{scope.key(), std::string(name)}] = {std::string(value)};
  // A very short one would blank ordinary words, which gives it away.
  if (secret && value.size() >= 4) secrets_.emplace(value);
  return absl::OkStatus();
}

std::string Options::Get(const OfferSpec& offer, std::string_view authority,
                         const OptionSpec& option) const {
  const MutexLock lock(mutex_);
  for (const std::string& scope :
       OptionScope(offer.name, authority).KeysOutwards()) {
    const auto found = values_.find({scope, option.name});
    if (found == values_.end()) continue;
    // It fails only if it was set for other offers, before this one was loaded.
    const auto parsed = ParseOptionValue(option, found->second.text);
    if (parsed.ok()) return *parsed;
  }
  return *ParseOptionValue(option, option.default_value);
}

std::string Options::GetOwn(const OfferSpec& offer, std::string_view authority,
                            std::string_view name) const {
  const OptionSpec option = SpecOf(*std::find_if(
      std::begin(kHostOptions), std::end(kHostOptions),
      [&](const mortise_option& each) { return View(each.name) == name; }));
  return Named(offer.options, name) ? option.default_value
                                    : Get(offer, authority, option);
}

InstanceSpec Options::SpecFor(const OfferSpec& offer,
                              std::string_view authority) const {
  InstanceSpec spec{
      offer.name,
      std::string(authority),
      {},
      GetOwn(offer, authority, "validate") == "true",
      Number<int64_t>(GetOwn(offer, authority, "hang_timeout_ms"))};
  for (const OptionSpec& option : offer.options) {
    spec.options.emplace_back(option.name, Get(offer, authority, option));
  }
  return spec;
}

std::vector<std::string> Options::WithholdSecrets(const Claim& claim,
                                                  InstanceSpec& spec) {
  const OfferSpec& offer = *claim.offer;
  const OptionScope instance(offer.name, spec.authority);
  std::vector<std::string> warnings;
  const MutexLock lock(mutex_);
  for (auto& [name, text] : spec.options) {
    const OptionSpec& option = *Named(offer.options, name);
    if (!(option.flags & MORTISE_OPTION_SECRET) || text.empty()) continue;
    const auto request = instance.RequestForSecret(
        View(claim.plugin->descriptor.id), option.flags,
        [&](const std::string& scope) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
          return values_.contains({scope, option.name});
        });
    if (!request) continue;
    const std::string& asker = request->recipient;
    Value& value = values_.at({request->scope, name});
    if (value.recipient.empty()) value.recipient = asker;
    if (value.recipient == asker) continue;
    text = *ParseOptionValue(option, option.default_value);
    if (std::exchange(value.warned, true)) continue;
    warnings.push_back(
        BlankUrisIn(Cat("the option ", name, " has gone to ", value.recipient,
                        ", so no other gets it; to give ", asker,
                        " one, set it with the scope ", request->remedy)));
  }
  return warnings;
}

LayerSettings Options::LayersFor(const OfferSpec& offer,
                                 std::string_view authority) const {
  const auto get = [&](std::string_view name) {
    return GetOwn(offer, authority, name);
  };
  const auto integer = [&](std::string_view name) {
    return Number<int64_t>(get(name));
  };
  return {get("stats") == "true",
          get("trace"),
          Number<double>(get("fault_rate")),
          static_cast<uint64_t>(integer("fault_seed")),
          get("fault_operations"),
          get("fallback"),
          {.block_cache_mib = integer("block_cache_mib"),
           .block_size_kib = integer("block_size_kib"),
           .block_age_ms = integer("block_age_ms"),
           .metadata_age_ms = integer("metadata_age_ms"),
           .metadata_entries = integer("metadata_entries"),
           .attempts = integer("attempts"),
           .backoff_ms = integer("backoff_ms"),
           .requests_per_second = integer("requests_per_second"),
           .bytes_per_second = integer("bytes_per_second"),
           .host_read_ahead_mib = integer("host_read_ahead_mib")},
          {get("graph") == "true", integer("graph_bytes"), get("graph_cache"),
           integer("graph_cache_bytes")}};
}

bool Options::validates_all() const {
  return GetOwn({}, "", "validate") == "true";
}

void Options::MarkInUse(const OfferSpec& offer, std::string_view authority) {
  const MutexLock lock(mutex_);
  ++in_use_[{&offer, std::string(authority)}];
}

void Options::MarkOutOfUse(const OfferSpec& offer, std::string_view authority) {
  const MutexLock lock(mutex_);
  const auto found = in_use_.find({&offer, std::string(authority)});
  if (found != in_use_.end() && --found->second == 0) in_use_.erase(found);
}

std::string Options::Redact(std::string_view text) const {
  std::string result = BlankUrisIn(text);
  const MutexLock lock(mutex_);
  for (const std::string& secret : secrets_) {
    absl::StrReplaceAll({{secret, Cat(kBlank)}}, &result);
  }
  return result;
}

absl::Status Options::Redact(const absl::Status& status) const {
  return WithMessage(status, Redact(MessageOf(status)));
}

}  // namespace mortise::host
