#include "loader/manifest.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>

#include "absl/strings/ascii.h"
#include "base/rules.h"
#include "options.h"

namespace mortise::host {
namespace {

// Of offers in a plugin, and of options in an offer.
constexpr uint64_t kMostItems = 1024;

template <typename... Pieces>
absl::Status Malformed(Rule rule, const Pieces&... pieces) {
  return Breaks(rule, Error(MORTISE_INVALID_ARGUMENT, pieces...));
}

absl::Status CheckSize(uint64_t size, uint64_t least, std::string_view what) {
  constexpr uint64_t kLargest = 64 << 10;
  if (size >= least && size <= kLargest && size % 8 == 0)
    return absl::OkStatus();
  return Malformed(Rule::kStructSize, "the struct_size of its ", what, " is ",
                   size, "; it should be sizeof the struct");
}

// `first_size` is the size that the struct had in its first revision.
template <typename Struct>
absl::StatusOr<std::vector<Struct>> ReadArray(
    const Struct* array, uint64_t count, std::string_view what,
    uint64_t first_size = sizeof(Struct)) {
  std::vector<Struct> items;
  if (count == 0) return items;
  if (!array || count > kMostItems) {
    return Malformed(Rule::kDescriptor, "its array of ", count, " ", what,
                     "s is NULL or longer than ", kMostItems);
  }
  MORTISE_RETURN_IF_ERROR(CheckSize(array->struct_size, first_size, what));
  for (uint64_t i = 0; i < count; ++i) items.push_back(ReadStruct(array, i));
  return items;
}

std::string Copy(mortise_string text) {
  return text.data ? std::string(View(text)) : std::string();
}

// The name of the first required slot that is null, if there is one.
#define MORTISE_REQUIRE_SLOT(slot) \
  if (!table.slot) return #slot

const char* MissingSlot(const mortise_fs_table& table) {
  MORTISE_REQUIRE_SLOT(stat);
  MORTISE_REQUIRE_SLOT(open_reader);
  MORTISE_REQUIRE_SLOT(read_at);
  return nullptr;
}

const char* MissingSlot(const mortise_device_table& table) {
  MORTISE_REQUIRE_SLOT(enumerate);
  MORTISE_REQUIRE_SLOT(open);
  MORTISE_REQUIRE_SLOT(close);
  MORTISE_REQUIRE_SLOT(allocate);
  MORTISE_REQUIRE_SLOT(free);
  MORTISE_REQUIRE_SLOT(write);
  MORTISE_REQUIRE_SLOT(read);
  MORTISE_REQUIRE_SLOT(copy);
  MORTISE_REQUIRE_SLOT(prepare);
  MORTISE_REQUIRE_SLOT(launch);
  MORTISE_REQUIRE_SLOT(synchronize);
  return nullptr;
}

const char* MissingSlot(const mortise_composite_table& table) {
  MORTISE_REQUIRE_SLOT(create);
  MORTISE_REQUIRE_SLOT(release);
  MORTISE_REQUIRE_SLOT(execute);
  MORTISE_REQUIRE_SLOT(to_hardware);
  return nullptr;
}

const char* MissingSlot(const mortise_ops_table& table) {
  MORTISE_REQUIRE_SLOT(ops);
  return nullptr;
}

#undef MORTISE_REQUIRE_SLOT

template <typename Table>
absl::Status CheckTable(const OfferSpec& offer) {
  const auto* table = static_cast<const Table*>(offer.table);
  if (!table)
    return Malformed(Rule::kDescriptor, Quote(offer.name), " has no table");
  MORTISE_RETURN_IF_ERROR(
      CheckSize(table->struct_size, sizeof(uint64_t), "table"));
  if (const char* slot = MissingSlot(ReadStruct(table))) {
    return Malformed(Rule::kDescriptor, "the table of ", Quote(offer.name),
                     " lacks the required slot ", slot);
  }
  return absl::OkStatus();
}

absl::StatusOr<OfferSpec> ReadOffer(const mortise_offer& given) {
  OfferSpec offer{Copy(given.interface_id), Copy(given.name), {}, given.table};
  MORTISE_ASSIGN_OR_RETURN(
      const auto options,
      ReadArray(given.options, given.option_count, "option"));
  for (const mortise_option& option : options)
    offer.options.push_back(SpecOf(option));
  if (offer.interface_id == MORTISE_FS_INTERFACE) {
    MORTISE_RETURN_IF_ERROR(CheckTable<mortise_fs_table>(offer));
  } else if (offer.interface_id == MORTISE_DEVICE_INTERFACE) {
    MORTISE_RETURN_IF_ERROR(CheckTable<mortise_device_table>(offer));
  } else if (offer.interface_id == MORTISE_COMPOSITE_INTERFACE) {
    MORTISE_RETURN_IF_ERROR(CheckTable<mortise_composite_table>(offer));
  } else if (offer.interface_id == MORTISE_OPS_INTERFACE) {
    MORTISE_RETURN_IF_ERROR(CheckTable<mortise_ops_table>(offer));
    MORTISE_RETURN_IF_ERROR(
        ReadOps(ReadStruct(static_cast<const mortise_ops_table*>(offer.table)))
            .status());
  }
  return offer;
}

bool IsName(std::string_view name, std::string_view punctuation) {
  return !name.empty() && absl::ascii_islower(name[0]) &&
         std::all_of(name.begin(), name.end(), [&](char c) {
           return absl::ascii_islower(c) || absl::ascii_isdigit(c) ||
                  punctuation.find(c) != std::string_view::npos;
         });
}

absl::Status CheckAbi(uint32_t needed) {
  if (needed <= MORTISE_ABI_VERSION) return absl::OkStatus();
  return Error(MORTISE_FAILED_PRECONDITION,
               "it is too new: it needs ABI version ", needed,
               " and this host has ", MORTISE_ABI_VERSION, "; upgrade Mortise");
}

absl::Status CheckOffer(const OfferSpec& offer) {
  if (!IsName(offer.name, "+-.")) {
    return Malformed(Rule::kDescriptor, "it offers ", Quote(offer.name),
                     ", which is not a lower-case scheme or device type");
  }
  std::set<std::string_view> names;
  for (const OptionSpec& option : offer.options) {
    if (!IsName(option.name, "_") || !names.insert(option.name).second) {
      return Malformed(Rule::kDescriptor, "the name of option ",
                       Quote(option.name), " is invalid or used twice");
    }
    const auto parsed = ParseOptionValue(option, option.default_value);
    if (!parsed.ok()) {
      return Malformed(Rule::kDescriptor, "in its default, ",
                       parsed.status().message());
    }
  }
  return absl::OkStatus();
}

// Checks that a sample can be read. Whether the op accepts it is for `mortise
// check` to find out, since loading calls none of a plugin's functions.
absl::Status CheckSample(const mortise_op_definition& op,
                         const mortise_op_sample& sample) {
  const auto refuse = [&](std::string_view cause) {
    return Malformed(Rule::kDescriptor, "a sample of op ", Quote(Copy(op.name)),
                     " ", cause);
  };
  if (op.input_count > 0 && !sample.inputs) return refuse("has no inputs");
  for (uint64_t i = 0; i < op.input_count; ++i) {
    const auto& [type, least, greatest] = sample.inputs[i];
    if (type.rank > MORTISE_MAX_RANK || (type.rank > 0 && !type.shape) ||
        !ByteSize(FromC(type)).ok()) {
      return refuse(Cat("has a bad type for input ", i));
    }
    if (!std::isfinite(least) || !std::isfinite(greatest) || least > greatest) {
      return refuse(Cat("has no finite range of values for input ", i));
    }
  }
  return ReadArray(sample.attributes, sample.attribute_count, "attribute")
      .status();
}

absl::Status CheckOp(const mortise_op_definition& op) {
  constexpr uint64_t kMostOperands = 64;
  const std::string name = Copy(op.name);
  const auto refuse = [&](std::string_view cause) {
    return Malformed(Rule::kDescriptor, "op ", Quote(name), " ", cause);
  };
  if (!absl::ascii_isupper(name[0]) ||
      !std::all_of(name.begin(), name.end(), absl::ascii_isalnum)) {
    return refuse("is not named with a capital, then letters and digits");
  }
  if (op.input_count > kMostOperands || op.output_count > kMostOperands ||
      op.output_count == 0) {
    return refuse("has no output, or more than 64 inputs or outputs");
  }
  if (!op.infer) return refuse("lacks the required slot infer");
  MORTISE_ASSIGN_OR_RETURN(
      const auto attributes,
      ReadArray(op.attributes, op.attribute_count, "attribute"));
  std::set<std::string> names;
  for (const mortise_attribute& attribute : attributes) {
    const std::string own = Copy(attribute.name);
    if (!IsName(own, "_") || !names.insert(own).second) {
      return refuse(Cat("has an attribute ", Quote(own),
                        " whose name is invalid or used twice"));
    }
  }
  MORTISE_ASSIGN_OR_RETURN(const auto samples,
                           ReadArray(op.samples, op.sample_count, "sample"));
  for (const mortise_op_sample& sample : samples) {
    MORTISE_RETURN_IF_ERROR(CheckSample(op, sample));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<mortise_op_definition>> ReadOps(
    const mortise_ops_table& table) {
  MORTISE_ASSIGN_OR_RETURN(auto ops,
                           ReadArray(table.ops, table.op_count, "op",
                                     offsetof(mortise_op_definition, samples)));
  std::set<std::string_view> names;
  for (const mortise_op_definition& op : ops) {
    MORTISE_RETURN_IF_ERROR(CheckOp(op));
    if (!names.insert(View(op.name)).second) {
      return Malformed(Rule::kDescriptor, "it defines op ",
                       Quote(View(op.name)), " twice");
    }
  }
  return ops;
}

OptionSpec SpecOf(const mortise_option& option) {
  return {Copy(option.name), option.type, Copy(option.default_value),
          Copy(option.help), option.flags};
}

absl::StatusOr<Manifest> ReadManifest(const mortise_plugin* descriptor) {
  if (!descriptor)
    return Malformed(Rule::kDescriptor, "its descriptor is NULL");
  MORTISE_RETURN_IF_ERROR(
      CheckSize(descriptor->struct_size, sizeof(mortise_plugin), "descriptor"));
  const mortise_plugin plugin = ReadStruct(descriptor);
  MORTISE_RETURN_IF_ERROR(CheckAbi(plugin.min_abi_version));
  Manifest manifest{plugin.abi_version,   plugin.min_abi_version,
                    Copy(plugin.id),      Copy(plugin.version),
                    Copy(plugin.summary), {}};
  MORTISE_ASSIGN_OR_RETURN(
      const auto offers, ReadArray(plugin.offers, plugin.offer_count, "offer"));
  for (const mortise_offer& offer : offers) {
    MORTISE_ASSIGN_OR_RETURN(manifest.offers.emplace_back(), ReadOffer(offer));
  }
  return manifest;
}

absl::Status CheckManifest(const Manifest& manifest) {
  MORTISE_RETURN_IF_ERROR(CheckAbi(manifest.min_abi_version));
  if (manifest.id.empty()) return Malformed(Rule::kDescriptor, "it has no id");
  if (manifest.abi_version == 0 ||
      manifest.abi_version < manifest.min_abi_version) {
    return Malformed(Rule::kDescriptor, "its abi_version is ",
                     manifest.abi_version);
  }
  for (const OfferSpec& offer : manifest.offers) {
    MORTISE_RETURN_IF_ERROR(CheckOffer(offer));
  }
  return absl::OkStatus();
}

std::unique_ptr<internal::Plugin> Describe(const Manifest& manifest) {
  std::vector<Offer> offers;
  for (const OfferSpec& offer : manifest.offers) {
    std::vector<Option> options;
    for (const OptionSpec& option : offer.options) {
      options.push_back({option.name, option.type, option.default_value,
                         option.help, option.flags});
    }
    offers.emplace_back(offer.interface_id, offer.name, nullptr, options);
  }
  return std::make_unique<internal::Plugin>(
      manifest.id, manifest.version, manifest.summary, std::move(offers));
}

}  // namespace mortise::host
