//! The name, parameters and description of every tool. The `tools/list` response must not exceed 12,000 characters.

use pathrule_shared::Kind::{self, Memory, Rule, Skill};
use pathrule_shared::item::{Enforcement, Priority};
use pathrule_shared::layer::Layer;

use super::tool::ParameterType::{Enum, Integer, Object, RuleKeys, StringList};
use super::tool::ToolAccess::{Activity, Change, Create, Read};
use super::tool::{ToolDefinition, ToolParameter};
use super::{read_tools, write_tools};

const fn define_string(name: &'static str) -> ToolParameter {
    ToolParameter::new_string(name)
}

const fn define_string_list(name: &'static str) -> ToolParameter {
    ToolParameter::new(name, StringList)
}

const LIMIT: ToolParameter = ToolParameter::new("limit", Integer);
const CURSOR: ToolParameter = define_string("cursor");
const MEMORY_ID: ToolParameter = define_string("memory_id").mark_required();
const RULE_ID: ToolParameter = define_string("rule_id").mark_required();
const SKILL_ID: ToolParameter = define_string("skill_id").mark_required();
const NODE_PATH: ToolParameter = define_string("node_path").mark_required();
const CONTENT: ToolParameter = define_string("content").mark_required();
const LAYER: ToolParameter = ToolParameter::new("layer", Enum(Layer::WORDS));
const PRIORITY: ToolParameter = ToolParameter::new("priority", Enum(Priority::WORDS));
const ENFORCEMENT: ToolParameter = ToolParameter::new("enforcement", Enum(Enforcement::WORDS));
const GLOBS: ToolParameter = define_string_list("globs").with_description("Relative to node_path");
const EXPECTED_VERSION_ID: ToolParameter = define_string("expected_version_id");
const MOVE_TO_PATH: ToolParameter = define_string("move_to_path");
const RESTORE: ToolParameter = ToolParameter::new_boolean("restore");
const CONTENT_EDIT: ToolParameter = ToolParameter::new(
    "content_edit",
    Object(&[
        ToolParameter::new("op", Enum(&["append", "prepend", "str_replace", "replace_section"])),
        define_string("text"),
        define_string("find"),
        define_string("replace"),
        define_string("heading"),
        define_string("body"),
    ]),
);

/// All tools, in the order in which `tools/list` returns them.
pub const TOOLS: &[ToolDefinition] = &[
    ToolDefinition {
        name: "get_context",
        access: Read,
        description: "The rules, memories and skills for a task and a path. Without hooks, call it before you work.",
        params: &[define_string("user_intent"), define_string("node_path")],
        handler: read_tools::get_context,
    },
    ToolDefinition {
        name: "read_memory",
        access: Read,
        description: "A memory in full.",
        params: &[MEMORY_ID],
        handler: |call| read_tools::read_item(call, Memory),
    },
    ToolDefinition {
        name: "read_rule",
        access: Read,
        description: "A rule in full.",
        params: &[RULE_ID],
        handler: |call| read_tools::read_item(call, Rule),
    },
    ToolDefinition {
        name: "read_skill",
        access: Read,
        description: "A skill in full.",
        params: &[SKILL_ID],
        handler: |call| read_tools::read_item(call, Skill),
    },
    ToolDefinition {
        name: "get_tree",
        access: Read,
        description: "The paths (nodes) that have items, with counts.",
        params: &[define_string("root_path"), ToolParameter::new("depth", Integer), LIMIT, CURSOR],
        handler: read_tools::get_tree,
    },
    ToolDefinition {
        name: "get_node",
        access: Read,
        description: "A node's children and items. Its id is its path.",
        params: &[define_string("node_id").mark_required(), LIMIT, CURSOR],
        handler: read_tools::get_node,
    },
    ToolDefinition {
        name: "list_memories",
        access: Read,
        description: "The memories at and under a path.",
        params: &[define_string("node_id"), LIMIT, CURSOR],
        handler: read_tools::list_memories,
    },
    ToolDefinition {
        name: "search",
        access: Read,
        description: "Find items by words, best first.",
        params: &[
            define_string("query").mark_required(),
            ToolParameter::new("kind", Enum(Kind::WORDS)),
            define_string("node_path"),
            LIMIT,
            CURSOR,
        ],
        handler: read_tools::search_items,
    },
    ToolDefinition {
        name: "write_memory",
        access: Create,
        description: "Save a fact or decision, once the user agrees, on the narrowest path it concerns (such as /web/api). \
                Layers: repo (default) is committed; personal is private, global too but for all repositories.",
        params: &[
            NODE_PATH,
            define_string("title").mark_required(),
            CONTENT,
            define_string_list("sources").with_description("Files it describes"),
            ToolParameter::new_boolean("allow_duplicate"),
            LAYER,
        ],
        handler: |call| write_tools::create_item(call, Memory),
    },
    ToolDefinition {
        name: "write_rule",
        access: Create,
        description: "Save a rule, once the user agrees. With a check (forbid_*, require_*, read_only) it is strict by \
                default: violating calls are denied. *_text are regexes, forbid_code ast-grep patterns, *_command \
                like `git push --force|-f`.",
        params: &[
            NODE_PATH,
            define_string("name").mark_required(),
            CONTENT,
            PRIORITY,
            ToolParameter::new("scope_type", Enum(write_tools::SCOPE_TYPES)),
            GLOBS,
            ENFORCEMENT,
            define_string_list("forbid_text"),
            define_string_list("forbid_code"),
            define_string_list("require_text"),
            ToolParameter::new_boolean("read_only"),
            define_string_list("forbid_command"),
            define_string_list("require_command"),
            ToolParameter::new("checks", RuleKeys),
            LAYER,
        ],
        handler: |call| write_tools::create_item(call, Rule),
    },
    ToolDefinition {
        name: "write_skill",
        access: Create,
        description: "Save a procedure, once the user agrees. description says when to use it.",
        params: &[NODE_PATH, define_string("name").mark_required(), CONTENT, define_string("description"), LAYER],
        handler: |call| write_tools::create_item(call, Skill),
    },
    ToolDefinition {
        name: "update_memory",
        access: Change,
        description: "Change, move or restore a memory. content needs expected_version_id. content_edit does not: append and \
                prepend take text; str_replace find (one match) and replace; replace_section heading and body.",
        params: &[
            MEMORY_ID,
            define_string("title"),
            define_string("content"),
            define_string_list("sources"),
            CONTENT_EDIT,
            EXPECTED_VERSION_ID,
            MOVE_TO_PATH,
            RESTORE,
        ],
        handler: |call| write_tools::update_item(call, Memory),
    },
    ToolDefinition {
        name: "update_rule",
        access: Change,
        description: "Change a rule, as in update_memory; [] clears a list. Weakening an enforced rule awaits the user's review.",
        params: &[
            RULE_ID,
            ToolParameter::new(
                "patch",
                Object(&[
                    define_string("name"),
                    define_string("content"),
                    PRIORITY,
                    GLOBS,
                    ENFORCEMENT,
                    define_string_list("forbid_text"),
                    define_string_list("forbid_code"),
                    define_string_list("require_text"),
                    ToolParameter::new_boolean("read_only"),
                    define_string_list("forbid_command"),
                    define_string_list("require_command"),
                    ToolParameter::new("checks", Object(&[])),
                ]),
            ),
            CONTENT_EDIT,
            EXPECTED_VERSION_ID,
            MOVE_TO_PATH,
            RESTORE,
        ],
        handler: |call| write_tools::update_item(call, Rule),
    },
    ToolDefinition {
        name: "update_skill",
        access: Change,
        description: "Change a skill, as in update_memory.",
        params: &[
            SKILL_ID,
            ToolParameter::new(
                "patch",
                Object(&[define_string("name"), define_string("content"), define_string("description")]),
            ),
            CONTENT_EDIT,
            EXPECTED_VERSION_ID,
            MOVE_TO_PATH,
            RESTORE,
        ],
        handler: |call| write_tools::update_item(call, Skill),
    },
    ToolDefinition {
        name: "delete_memory",
        access: Change,
        description: "Delete a memory; restorable for 30 days.",
        params: &[MEMORY_ID, EXPECTED_VERSION_ID],
        handler: |call| write_tools::delete_item(call, Memory),
    },
    ToolDefinition {
        name: "delete_rule",
        access: Change,
        description: "Delete a rule; restorable for 30 days.",
        params: &[RULE_ID, EXPECTED_VERSION_ID],
        handler: |call| write_tools::delete_item(call, Rule),
    },
    ToolDefinition {
        name: "delete_skill",
        access: Change,
        description: "Delete a skill; restorable for 30 days.",
        params: &[SKILL_ID, EXPECTED_VERSION_ID],
        handler: |call| write_tools::delete_item(call, Skill),
    },
    ToolDefinition {
        name: "verify",
        access: Create,
        description: "A stale item beside its sources. If still valid, confirm; else update or delete it.",
        params: &[define_string("id").mark_required(), ToolParameter::new_boolean("confirm")],
        handler: write_tools::verify_item,
    },
    ToolDefinition {
        name: "log_activity",
        access: Activity,
        description: "Record what you did, after a reply that changed files.",
        params: &[
            define_string("task_summary").mark_required(),
            define_string("node_path"),
            define_string("domain"),
            define_string("action"),
            define_string("scope"),
            define_string_list("subjects"),
            ToolParameter::new(
                "files_touched",
                Object(&[
                    ToolParameter::new("total", Integer),
                    ToolParameter::new("by_area", Object(&[])).with_description("{area:[paths]}"),
                ]),
            ),
        ],
        handler: write_tools::log_activity,
    },
    ToolDefinition {
        name: "goto",
        access: Read,
        description: "Context of a path or directory name, which becomes the default node.",
        params: &[define_string("target").mark_required()],
        handler: read_tools::set_default_node,
    },
    ToolDefinition {
        name: "ping",
        access: Read,
        description: "Shows which workspace is in use.",
        params: &[define_string("message")],
        handler: read_tools::handle_ping,
    },
];
