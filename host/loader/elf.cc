#include "loader/elf.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

#include "base/descriptor.h"

// The linker's name for the header of the library that this code is in.
extern "C" const Elf64_Ehdr __ehdr_start;

namespace mortise::host {
namespace {

class ElfFile {
 public:
  ElfFile(Descriptor file, uint64_t size)
      : file_(std::move(file)), size_(size) {}

  absl::Status CheckRange(uint64_t offset, uint64_t size) const {
    if (offset <= size_ && size <= size_ - offset) return absl::OkStatus();
    return Error(MORTISE_DATA_LOSS, "the file is truncated: it has ", size_,
                 " bytes, and its headers describe more");
  }

  template <typename T>
  absl::StatusOr<std::vector<T>> Read(uint64_t offset, uint64_t bytes) const {
    MORTISE_RETURN_IF_ERROR(CheckRange(offset, bytes));
    std::vector<T> items(bytes / sizeof(T));
    MORTISE_RETURN_IF_ERROR(ReadFully({}, file_.get(), offset,
                                      {reinterpret_cast<char*>(items.data()),
                                       items.size() * sizeof(T)})
                                .status());
    return items;
  }

 private:
  Descriptor file_;
  uint64_t size_;
};

std::string StringAt(const std::vector<char>& table, uint64_t offset) {
  if (offset >= table.size()) return {};
  return {&table[offset], strnlen(&table[offset], table.size() - offset)};
}

absl::Status CheckHeader(const Elf64_Ehdr& header) {
  const Elf64_Ehdr& own = __ehdr_start;
  if (header.e_ident[EI_CLASS] != own.e_ident[EI_CLASS] ||
      header.e_ident[EI_DATA] != own.e_ident[EI_DATA] ||
      header.e_machine != own.e_machine) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "it was built for another architecture (ELF machine ",
                 header.e_machine, ", ", header.e_ident[EI_CLASS] * 32,
                 "-bit; this process is machine ", own.e_machine, ", 64-bit)");
  }
  if (header.e_type != ET_DYN) {
    return Error(MORTISE_INVALID_ARGUMENT, "it is not a shared library");
  }
  return absl::OkStatus();
}

void AddSymbols(const std::vector<Elf64_Sym>& symbols,
                const std::vector<char>& strings, ElfFacts& facts) {
  facts.has_symbols = true;
  for (const Elf64_Sym& symbol : symbols) {
    const int binding = ELF64_ST_BIND(symbol.st_info);
    if (binding == STB_LOCAL) continue;
    if (symbol.st_shndx != SHN_UNDEF) {
      facts.exports.push_back(StringAt(strings, symbol.st_name));
    } else if (binding != STB_WEAK) {
      facts.imports.push_back(StringAt(strings, symbol.st_name));
    }
  }
}

// The names of the symbol versions that it needs are among its dynamic strings.
std::string NewestGlibc(const std::vector<char>& strings) {
  std::string newest;
  for (size_t offset = 0; offset < strings.size();) {
    const std::string name = StringAt(strings, offset);
    offset += name.size() + 1;
    if (name.starts_with("GLIBC_2.") &&
        strverscmp(name.c_str() + 6, newest.c_str()) > 0) {
      newest = name.substr(6);
    }
  }
  return newest;
}

absl::StatusOr<ElfFacts> ReadSections(const ElfFile& file,
                                      const std::vector<Elf64_Shdr>& sections) {
  ElfFacts facts;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM && section.sh_type != SHT_DYNAMIC)
      continue;
    if (section.sh_link >= sections.size()) {
      return Error(MORTISE_DATA_LOSS, "its section headers are corrupt");
    }
    const Elf64_Shdr& names = sections[section.sh_link];
    MORTISE_ASSIGN_OR_RETURN(const auto strings,
                             file.Read<char>(names.sh_offset, names.sh_size));
    if (section.sh_type == SHT_DYNSYM) {
      MORTISE_ASSIGN_OR_RETURN(
          const auto symbols,
          file.Read<Elf64_Sym>(section.sh_offset, section.sh_size));
      AddSymbols(symbols, strings, facts);
      facts.glibc = NewestGlibc(strings);
      continue;
    }
    MORTISE_ASSIGN_OR_RETURN(
        const auto entries,
        file.Read<Elf64_Dyn>(section.sh_offset, section.sh_size));
    for (const Elf64_Dyn& entry : entries) {
      if (entry.d_tag == DT_NEEDED) {
        facts.needs.push_back(StringAt(strings, entry.d_un.d_val));
      }
    }
  }
  return facts;
}

}  // namespace

absl::StatusOr<ElfFacts> ReadElf(const std::string& path) {
  MORTISE_ASSIGN_OR_RETURN(
      Descriptor descriptor,
      Descriptor::Check(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  struct stat status {};
  MORTISE_RETURN_IF_ERROR(CheckErrno(fstat(descriptor.get(), &status)));
  if (!S_ISREG(status.st_mode)) {
    return Error(MORTISE_INVALID_ARGUMENT, "it is not a regular file");
  }
  const ElfFile file(std::move(descriptor), status.st_size);
  MORTISE_ASSIGN_OR_RETURN(const auto magic, file.Read<char>(0, SELFMAG));
  if (std::memcmp(magic.data(), ELFMAG, SELFMAG) != 0) {
    return Error(MORTISE_INVALID_ARGUMENT, "it is not a shared library");
  }
  MORTISE_ASSIGN_OR_RETURN(const auto headers,
                           file.Read<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)));
  const Elf64_Ehdr& header = headers[0];
  MORTISE_RETURN_IF_ERROR(CheckHeader(header));

  MORTISE_ASSIGN_OR_RETURN(
      const auto segments,
      file.Read<Elf64_Phdr>(header.e_phoff,
                            header.e_phnum * sizeof(Elf64_Phdr)));
  for (const Elf64_Phdr& segment : segments) {
    MORTISE_RETURN_IF_ERROR(
        file.CheckRange(segment.p_offset, segment.p_filesz));
  }
  MORTISE_ASSIGN_OR_RETURN(
      const auto sections,
      file.Read<Elf64_Shdr>(header.e_shoff,
                            header.e_shnum * sizeof(Elf64_Shdr)));
  return ReadSections(file, sections);
}

}  // namespace mortise::host
