//! What each language's syntax tree calls a definition.

use super::Language;

/// Each list has kinds of node, parted by spaces.
pub struct Grammar {
    pub language: tree_sitter::Language,
    /// The definitions, under the field that holds their name.
    pub definitions: &'static [(&'static str, &'static str)],
    /// What is defined inside these is local.
    pub bodies: &'static str,
    /// A definition inside one of these begins where that does.
    pub wrappers: &'static str,
}

/// These stand before a definition, and belong to it.
pub const ATTRIBUTES: [&str; 2] = ["attribute_item", "decorator"];

impl Grammar {
    pub fn of(language: Language) -> Self {
        match language {
            Language::TypeScript => {
                Self::script(tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into())
            }
            Language::Tsx => Self::script(tree_sitter_typescript::LANGUAGE_TSX.into()),
            Language::JavaScript => Self::script(tree_sitter_javascript::LANGUAGE.into()),
            Language::Python => Self {
                language: tree_sitter_python::LANGUAGE.into(),
                definitions: &[
                    ("name", "function_definition class_definition"),
                    ("left", "assignment augmented_assignment type_alias_statement"),
                ],
                bodies: "function_definition",
                wrappers: "decorated_definition",
            },
            Language::Go => Self {
                language: tree_sitter_go::LANGUAGE.into(),
                definitions: &[(
                    "name",
                    "function_declaration method_declaration method_elem type_spec type_alias \
                     const_spec var_spec",
                )],
                bodies: "block",
                wrappers: "var_declaration",
            },
            Language::Rust => Self {
                language: tree_sitter_rust::LANGUAGE.into(),
                definitions: &[
                    (
                        "name",
                        "function_item function_signature_item struct_item enum_item union_item \
                         trait_item type_item associated_type const_item static_item mod_item \
                         macro_definition",
                    ),
                    ("type", "impl_item"),
                ],
                bodies: "block",
                wrappers: "",
            },
            Language::Java => Self {
                language: tree_sitter_java::LANGUAGE.into(),
                definitions: &[(
                    "name",
                    "class_declaration interface_declaration enum_declaration record_declaration \
                     annotation_type_declaration method_declaration constructor_declaration \
                     variable_declarator enum_constant",
                )],
                bodies: "block constructor_body formal_parameters",
                wrappers: "field_declaration constant_declaration",
            },
            Language::Ruby => Self {
                language: tree_sitter_ruby::LANGUAGE.into(),
                definitions: &[
                    ("name", "method singleton_method class module"),
                    ("left", "assignment operator_assignment"),
                ],
                bodies: "method singleton_method",
                wrappers: "",
            },
        }
    }

    fn script(language: tree_sitter::Language) -> Self {
        Self {
            language,
            definitions: &[
                (
                    "name",
                    "function_declaration generator_function_declaration function_signature \
                     class_declaration abstract_class_declaration interface_declaration \
                     type_alias_declaration enum_declaration internal_module method_definition \
                     method_signature abstract_method_signature public_field_definition \
                     variable_declarator",
                ),
                ("property", "field_definition"),
                ("key", "pair"),
                ("left", "assignment_expression"),
            ],
            // An interface's methods yield to those of the class that implements it.
            bodies: "statement_block interface_body object_type",
            wrappers: "export_statement",
        }
    }
}
