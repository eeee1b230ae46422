#include "flit/transport/dpdk/kernel/xdp_stub.h"

#include <bpf/btf.h>
#include <elf.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace flit::internal {
namespace {

constexpr uint32_t kMapFields = 4;
constexpr uint32_t kMapBytes = kMapFields * sizeof(void*);

// libbpf reads a map's definition from its type, in which each number is the length of an array.
std::string DescribeSocketMap(uint32_t queues) {
  const std::unique_ptr<btf, decltype(&btf__free)> owned(btf__new_empty(), btf__free);
  btf* const types = owned.get();
  if (types == nullptr) return "";
  const int integer = btf__add_int(types, "int", sizeof(int), BTF_INT_SIGNED);
  const auto number = [&](uint32_t value) {
    return btf__add_ptr(types, btf__add_array(types, integer, integer, value));
  };
  const std::pair<const char*, int> fields[kMapFields] = {{"type", number(BPF_MAP_TYPE_XSKMAP)},
                                                          {"max_entries", number(queues)},
                                                          {"key_size", number(sizeof(int))},
                                                          {"value_size", number(sizeof(int))}};
  const int definition = btf__add_struct(types, nullptr, kMapBytes);
  for (uint32_t i = 0; i < kMapFields; ++i)
    btf__add_field(types, fields[i].first, fields[i].second, i * sizeof(void*) * 8, 0);
  const int variable = btf__add_var(types, kXdpSocketMap, BTF_VAR_GLOBAL_ALLOCATED, definition);
  btf__add_datasec(types, ".maps", kMapBytes);
  btf__add_datasec_var_info(types, variable, 0, kMapBytes);
  uint32_t size = 0;
  const void* const bytes = btf__raw_data(types, &size);
  return {static_cast<const char*>(bytes), size};
}

template <typename T>
std::string RawBytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

class ObjectFile {
 public:
  uint32_t AddName(const std::string& name) {
    names_ += name + '\0';
    return names_.size() - name.size() - 1;
  }

  uint16_t AddSection(const std::string& name, Elf64_Shdr header, const std::string& contents) {
    header.sh_name = AddName(name);
    header.sh_offset = bytes_.size();
    header.sh_size = contents.size();
    header.sh_addralign = kAlignment;
    bytes_ += contents;
    bytes_.resize((bytes_.size() + kAlignment - 1) / kAlignment * kAlignment);
    sections_.push_back(header);
    return sections_.size() - 1;
  }

  // Adds the tables of symbols and of names, and gives the whole file.
  std::string Finish(const std::string& symbols) {
    const uint16_t names_section = sections_.size() + 1;
    AddSection(".symtab",
               {.sh_type = SHT_SYMTAB,
                .sh_link = names_section,
                .sh_info = 1,
                .sh_entsize = sizeof(Elf64_Sym)},
               RawBytesOf(Elf64_Sym{}) + symbols);
    AddSection(".strtab", {.sh_type = SHT_STRTAB}, names_ + ".strtab" + '\0');
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = EM_BPF,
        .e_version = EV_CURRENT,
        .e_shoff = bytes_.size(),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<uint16_t>(sections_.size()),
        .e_shstrndx = names_section};
    for (const Elf64_Shdr& section : sections_) bytes_ += RawBytesOf(section);
    return bytes_.replace(0, sizeof(header), RawBytesOf(header));
  }

 private:
  static constexpr size_t kAlignment = 8;

  std::string bytes_ = RawBytesOf(Elf64_Ehdr{});
  std::string names_ = {'\0'};
  std::vector<Elf64_Shdr> sections_ = {{}};
};

}  // namespace

absl::StatusOr<UniqueFd> MakeXdpStub(uint32_t queues) {
  constexpr bpf_insn kPass[] = {
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = XDP_PASS},
      {.code = BPF_JMP | BPF_EXIT}};
  ObjectFile object;
  const auto symbol = [&](const char* name, int type, uint16_t section, uint64_t size) {
    return RawBytesOf(Elf64_Sym{.st_name = object.AddName(name),
                                .st_info = static_cast<uint8_t>(ELF64_ST_INFO(STB_GLOBAL, type)),
                                .st_shndx = section,
                                .st_size = size});
  };
  const uint16_t code = object.AddSection(
      "xdp", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR}, RawBytesOf(kPass));
  const uint16_t maps =
      object.AddSection(".maps", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_WRITE},
                        std::string(kMapBytes, '\0'));
  object.AddSection(".BTF", {.sh_type = SHT_PROGBITS}, DescribeSocketMap(queues));
  const std::string bytes = object.Finish(symbol("flit_stub", STT_FUNC, code, sizeof(kPass)) +
                                          symbol(kXdpSocketMap, STT_OBJECT, maps, kMapBytes));

  UniqueFd file(memfd_create("flit-xdp-stub", MFD_CLOEXEC));
  if (file.valid() && write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes))
    return file;
  return SystemError(errno, "cannot make a file in memory");
}

}  // namespace flit::internal
