// The plugin's file itself. These cases open it with no host in between.

#include <dlfcn.h>

#include <filesystem>

#include "absl/strings/str_join.h"
#include "case.h"
#include "mortise/composite.h"
#include "suites/resources.h"

namespace mortise::conformance {
namespace {

constexpr char kEntryPoint[] = "mortise_plugin_v1";

// Null on failure. The library is never closed, as in a host.
void* Open(const Trial& trial) {
  return dlopen(std::filesystem::absolute(trial.subject().address).c_str(),
                RTLD_NOW | RTLD_LOCAL);
}

const mortise_plugin* DescriptorOf(const Trial& trial) {
  void* library = Open(trial);
  if (!library) Skip("the library does not load");
  const auto entry = reinterpret_cast<decltype(&mortise_plugin_v1)>(
      dlsym(library, kEntryPoint));
  if (!entry) Skip("the library is not a plugin");
  const mortise_plugin* descriptor = entry();
  Expect(descriptor != nullptr, kEntryPoint, "a descriptor", "NULL",
         Rule::kDescriptor);
  return descriptor;
}

LibraryInfo Inspect(const Trial& trial) {
  return Must(InspectLibrary(trial.subject().address), "reading the library");
}

std::string FirstOf(std::vector<std::string> symbols) {
  constexpr size_t kShown = 8;
  if (symbols.size() > kShown) {
    symbols[kShown] = Cat("and ", symbols.size() - kShown, " more");
    symbols.resize(kShown + 1);
  }
  return symbols.empty() ? "none" : absl::StrJoin(symbols, ", ");
}

void OneExport(Trial& trial) {
  const std::vector<std::string> exports = Inspect(trial).exports;
  Expect(exports == std::vector<std::string>{kEntryPoint}, "exported symbols",
         Cat(kEntryPoint, " alone"), FirstOf(exports));
}

void NoImports(Trial& trial) {
  const LibraryInfo info = Inspect(trial);
  constexpr char kExpected[] = "each symbol comes from a library that it links";
  void* library = Open(trial);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this per thread.
  if (!library) Fail("loading the library", kExpected, dlerror());
  // Given a handle, dlsym looks only in that library and in those it needs. It
  // finds no symbol that is kept for old binaries alone, there or in this tool.
  std::vector<std::string> foreign;
  for (const std::string& symbol : info.imports) {
    if (!dlsym(library, symbol.c_str()) &&
        dlsym(RTLD_DEFAULT, symbol.c_str())) {
      foreign.push_back(symbol);
    }
  }
  Expect(foreign.empty(), "imported symbols", kExpected,
         Cat("taken from the host: ", FirstOf(foreign)));
}

std::string Summarise(const mortise_plugin* descriptor) {
  const mortise_plugin plugin = ReadStruct(descriptor);
  std::string text = Cat(View(plugin.id), " ", View(plugin.version), " ",
                         Quote(View(plugin.summary)));
  for (uint64_t i = 0; i < plugin.offer_count; ++i) {
    const mortise_offer offer = ReadStruct(plugin.offers, i);
    text += Cat(", ", View(offer.interface_id), " ", View(offer.name), " at ",
                absl::Hex(offer.table));
  }
  return Cat(text, ", at ", absl::Hex(descriptor));
}

void ConstantDescriptor(Trial& trial) {
  trial.BlameCrashOn(Rule::kDescriptor);
  const std::string first = Summarise(DescriptorOf(trial));
  Concurrently(4, [&](int) {
    const std::string later = Summarise(DescriptorOf(trial));
    Expect(later == first, Cat("calling ", kEntryPoint, " again"), first,
           later);
  });
}

void NoSideEffects(Trial& trial) {
  trial.BlameCrashOn(Rule::kDescriptor);
  const int64_t descriptors = CountDescriptors();
  const int64_t threads = CountThreads();
  DescriptorOf(trial);
  ExpectNumber(CountThreads() - threads, 0, "threads started by loading");
  ExpectNumber(CountDescriptors() - descriptors, 0, "files opened by loading");
}

void StructSizes(Trial& trial) {
  const mortise_plugin* descriptor = DescriptorOf(trial);
  const mortise_plugin plugin = ReadStruct(descriptor);
  const auto check = [&](const void* object, uint64_t ours, const char* name) {
    const uint64_t size = *static_cast<const uint64_t*>(object);
    const bool older = plugin.abi_version < MORTISE_ABI_VERSION;
    const bool newer = plugin.abi_version > MORTISE_ABI_VERSION;
    Expect(size % sizeof(uint64_t) == 0 &&
               (size == ours || (size < ours ? older : newer)),
           Cat("struct_size of ", name, " at ABI version ", plugin.abi_version),
           Cat(older ? "at most " : "", newer ? "at least " : "", ours),
           Cat(size));
  };
  check(descriptor, sizeof plugin, "mortise_plugin");
  for (uint64_t i = 0; i < plugin.offer_count; ++i) {
    check(plugin.offers, sizeof(mortise_offer), "mortise_offer");
    const mortise_offer offer = ReadStruct(plugin.offers, i);
    if (offer.option_count > 0) {
      check(offer.options, sizeof(mortise_option), "mortise_option");
    }
    const std::string_view id = View(offer.interface_id);
    if (!offer.table) continue;
    if (id == MORTISE_FS_INTERFACE) {
      check(offer.table, sizeof(mortise_fs_table), "mortise_fs_table");
    } else if (id == MORTISE_DEVICE_INTERFACE) {
      check(offer.table, sizeof(mortise_device_table), "mortise_device_table");
    } else if (id == MORTISE_COMPOSITE_INTERFACE) {
      check(offer.table, sizeof(mortise_composite_table),
            "mortise_composite_table");
    }
  }
}

}  // namespace

std::vector<Case> LibraryCases() {
  return {
      {"binary/one-export", Rule::kOneExport,
       "The library exports mortise_plugin_v1 and nothing else.", OneExport},
      {"binary/no-imports", Rule::kNoImports,
       "Every symbol that it uses comes from a library that it links.",
       NoImports},
      {"binary/constant-descriptor", Rule::kDescriptor,
       "Every call, on any thread, gives the same descriptor.",
       ConstantDescriptor},
      {"binary/no-side-effects", Rule::kDescriptor,
       "Loading it and asking for the descriptor starts no thread and leaves "
       "no file open.",
       NoSideEffects},
      {"binary/struct-sizes", Rule::kStructSize,
       "The descriptor, its offers, options and tables have the sizes of its "
       "ABI version.",
       StructSizes},
  };
}

}  // namespace mortise::conformance
