#include "jvm/call_sites.h"

#include "jvm/jvm.h"
#include "jvm/vm_structs.h"

/* The packing of numbers is in no table, so a release that nobody has tried is left alone. */
#define LAST_KNOWN_RELEASE 25

static int field(const char *name)
{
    return vm_offset("nmethod", name);
}

bool call_sites_init(void)
{
    struct call_site_layout *out = &call_site_layout;
    *out = (struct call_site_layout){
        .sites = field("_scopes_pcs_offset"),
        .scopes_offset = field("_scopes_data_offset"),
        .scopes_begin = vm_offset("CompiledMethod", "_scopes_data_begin"),
        .metadata_offset = field("_metadata_offset"),
        .original_pc = field("_orig_pc_offset"),
        .immutable_data = field("_immutable_data"),
        .mutable_data = vm_offset("CodeBlob", "_mutable_data"),
        .relocation_size = vm_offset("CodeBlob", "_relocation_size"),
        .site_size = vm_size("PcDesc"),
        .site_pc = vm_offset("PcDesc", "_pc_offset"),
        .site_scope = vm_offset("PcDesc", "_scope_decode_offset"),
        .excluded_bytes = jvm_version() >= 20,
    };
    out->sites_end = out->immutable_data >= 0 ? out->scopes_offset : field("_dependencies_offset");

    const bool has_metadata = out->immutable_data >= 0
                                  ? out->mutable_data >= 0 && out->relocation_size >= 0
                                  : out->metadata_offset >= 0;
    return jvm_version() <= LAST_KNOWN_RELEASE && has_metadata && out->sites >= 0 &&
           out->sites_end >= 0 && (out->scopes_offset >= 0 || out->scopes_begin >= 0) &&
           out->original_pc >= 0 && out->site_size > 0 && out->site_pc >= 0 && out->site_scope >= 0;
}
