//! The names, aliases and parameters of the simulated cmdlets, and the binding of arguments to those parameters.

use super::value::{Value, Values, join_values, to_bool};

/// The declaration of a cmdlet. Each list is space-separated.
pub(super) struct Signature {
    pub name: &'static str,
    aliases: &'static str,
    /// The parameters. `Name#` is positional, in order, `Name=` takes a value, and any other is a switch.
    /// `Name|Alias` declares an alias. With `&`, the cmdlet also has the [`PATH_PARAMETERS`].
    parameters: &'static str,
}

const PATH_PARAMETERS: &str = "LiteralPath|PSPath|LP= Filter= Include= Exclude= Credential= Force";
const COMMON_PARAMETERS: &str = "ErrorAction|ea= WarningAction|wa= InformationAction|infa= ProgressAction|proga= \
                                 ErrorVariable|ev= WarningVariable|wv= OutVariable|ov= PipelineVariable|pv= \
                                 Verbose|vb Debug|db WhatIf|wi Confirm|cf";
const CONTENT_PARAMETERS: &str = "Path# Value# & Encoding= Stream= NoNewline PassThru AsByteStream";
const WEB_PARAMETERS: &str = "Uri# OutFile= Method= Headers= Body= ContentType= TimeoutSec= InFile= UseBasicParsing";

const fn declare_cmdlet(name: &'static str, aliases: &'static str, parameters: &'static str) -> Signature {
    Signature { name, aliases, parameters }
}

const SIGNATURES: &[Signature] = &[
    declare_cmdlet("Remove-Item", "ri rm rmdir del erase rd", "Path# & Stream= Recurse"),
    declare_cmdlet("Set-Content", "sc", CONTENT_PARAMETERS),
    declare_cmdlet("Add-Content", "ac", CONTENT_PARAMETERS),
    declare_cmdlet("Clear-Content", "clc", "Path# & Stream="),
    declare_cmdlet(
        "Out-File",
        "",
        "FilePath|Path# Encoding# LiteralPath|PSPath|LP= InputObject= Width= Append Force NoClobber NoNewline",
    ),
    declare_cmdlet(
        "Tee-Object",
        "tee",
        "FilePath|Path# LiteralPath|PSPath|LP= InputObject= Variable= Encoding= Append",
    ),
    declare_cmdlet("New-Item", "ni", "Path# Name= ItemType|Type= Value|Target= Force"),
    declare_cmdlet("mkdir", "md", "Path# Name= Force"),
    declare_cmdlet("Copy-Item", "cpi cp copy", "Path# Destination# & Recurse Container PassThru"),
    declare_cmdlet("Move-Item", "mi mv move", "Path# Destination# & PassThru"),
    declare_cmdlet("Rename-Item", "rni ren", "Path# NewName# LiteralPath|PSPath|LP= Force PassThru"),
    declare_cmdlet(
        "Export-Csv",
        "epcsv",
        "Path# Delimiter# LiteralPath= InputObject= Encoding= Append Force NoTypeInformation",
    ),
    declare_cmdlet("Expand-Archive", "", "Path# DestinationPath# LiteralPath= Force PassThru"),
    declare_cmdlet("Compress-Archive", "", "Path# DestinationPath# LiteralPath= CompressionLevel= Force Update"),
    declare_cmdlet("Invoke-WebRequest", "iwr curl wget", WEB_PARAMETERS),
    declare_cmdlet("Invoke-RestMethod", "irm", WEB_PARAMETERS),
    declare_cmdlet(
        "Get-Content",
        "gc cat type",
        "Path# & TotalCount|First|Head= Tail|Last= ReadCount= Encoding= Delimiter= Raw Wait AsByteStream",
    ),
    declare_cmdlet(
        "Select-String",
        "sls",
        "Pattern# Path# LiteralPath|PSPath|LP= InputObject= Include= Exclude= Context= Encoding= SimpleMatch \
         CaseSensitive Quiet List NotMatch AllMatches Raw NoEmphasis",
    ),
    declare_cmdlet("Get-ChildItem", "gci ls dir", "Path# Filter# & Depth= Recurse|s File|af Directory|ad Name Hidden"),
    declare_cmdlet("Get-Item", "gi", "Path# &"),
    declare_cmdlet("Resolve-Path", "rvpa", "Path# LiteralPath|PSPath|LP= Relative"),
    declare_cmdlet("Convert-Path", "cvpa", "Path# LiteralPath|PSPath|LP="),
    declare_cmdlet("Test-Path", "", "Path# & PathType|Type= IsValid"),
    declare_cmdlet("Join-Path", "", "Path# ChildPath# Resolve"),
    declare_cmdlet("Split-Path", "", "Path# LiteralPath= Parent Leaf LeafBase Extension"),
    declare_cmdlet("Get-Location", "gl pwd", ""),
    declare_cmdlet("Set-Location", "sl cd chdir", "Path# LiteralPath|PSPath|LP= PassThru"),
    declare_cmdlet("Push-Location", "pushd", "Path# LiteralPath|PSPath|LP= StackName= PassThru"),
    declare_cmdlet("Pop-Location", "popd", "StackName= PassThru"),
    declare_cmdlet("Write-Output", "echo write", "InputObject# NoEnumerate"),
    declare_cmdlet("Out-String", "", "InputObject= Width= Stream NoNewline"),
    declare_cmdlet(
        "ForEach-Object",
        "% foreach",
        "Process|Parallel|MemberName# Begin= End= InputObject= ThrottleLimit=",
    ),
    declare_cmdlet(
        "Where-Object",
        "? where",
        "Property|FilterScript# Value# EQ NE GT GE LT LE Like NotLike Match NotMatch In NotIn Contains NotContains Not",
    ),
    declare_cmdlet("Select-Object", "select", "Property# ExpandProperty= First= Last= Skip= SkipLast= Index= Unique"),
    declare_cmdlet("Sort-Object", "sort", "Property# Descending Unique"),
    declare_cmdlet("Invoke-Expression", "iex", "Command#"),
    declare_cmdlet("Invoke-Command", "icm", "ScriptBlock# ArgumentList|Args= ComputerName= Session= NoNewScope"),
    declare_cmdlet("Start-Job", "sajb", "ScriptBlock# ArgumentList|Args= Name="),
    declare_cmdlet("Measure-Command", "", "ScriptBlock|Expression#"),
    declare_cmdlet(
        "Start-Process",
        "saps start",
        "FilePath|Path# ArgumentList|Args# WorkingDirectory= RedirectStandardOutput|RSO= RedirectStandardError|RSE= \
         RedirectStandardInput|RSI= Verb= WindowStyle= Credential= Environment= Wait NoNewWindow|nnw PassThru",
    ),
    declare_cmdlet("Set-Variable", "set sv nv new-variable", "Name# Value# Scope= Option= Force"),
    declare_cmdlet("Set-Alias", "sal nal new-alias", "Name# Value# Scope= Option= Force"),
    declare_cmdlet("New-Object", "", "TypeName# ArgumentList|Args# Property= ComObject="),
];

/// Returns the signature of the cmdlet that has the name or alias `name`, ignoring case.
pub(super) fn find_signature(name: &str) -> Option<&'static Signature> {
    SIGNATURES.iter().find(|signature| {
        signature.aliases.split_whitespace().chain([signature.name]).any(|known| known.eq_ignore_ascii_case(name))
    })
}

/// An evaluated argument.
#[derive(Clone)]
pub(super) enum ArgumentValue {
    /// The name of `-Name` or `-Name:value`, and the attached value.
    Parameter(String, Option<Values>),
    Value(Values),
    /// The elements of `a,b`.
    CommaList(Values),
}

impl ArgumentValue {
    pub(super) fn is_value(&self) -> bool {
        !matches!(self, Self::Parameter(..))
    }

    /// Returns the argument's values. A parameter becomes the string that a native program would receive.
    pub(super) fn into_values(self) -> Values {
        match self {
            Self::Parameter(name, None) => vec![Value::String(format!("-{name}"))],
            Self::Parameter(name, Some(values)) => {
                vec![join_values(&[Value::String(format!("-{name}")), join_values(&values, ",")], ":")]
            }
            Self::Value(values) | Self::CommaList(values) => values,
        }
    }
}

/// One entry of [`Signature::parameters`].
#[derive(Clone, Copy)]
struct ParameterDeclaration(&'static str);

impl ParameterDeclaration {
    fn get_spellings(self) -> impl Iterator<Item = &'static str> {
        self.0.trim_end_matches(['#', '=']).split('|')
    }

    fn get_name(self) -> &'static str {
        self.get_spellings().next().unwrap_or_default()
    }
}

/// The arguments of a cmdlet, by parameter.
#[derive(Default)]
pub(super) struct BoundParameters {
    /// The full name of each parameter with its values, which are `None` for a switch that is on.
    pub entries: Vec<(&'static str, Option<Values>)>,
    /// Whether a parameter name is unknown or ambiguous.
    pub has_unknown_parameter: bool,
    /// The number of positional arguments that were added to the last positional parameter, for lack of another.
    pub excess_argument_count: usize,
}

impl BoundParameters {
    pub(super) fn has_parameter(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.0 == name)
    }

    /// Returns the values of the parameter `name`, or `None` if it is absent.
    pub(super) fn get_values(&self, name: &str) -> Option<&[Value]> {
        self.entries.iter().find(|entry| entry.0 == name)?.1.as_deref()
    }
}

impl Signature {
    fn get_declarations(&self) -> Vec<ParameterDeclaration> {
        let expand_entry = |entry| if entry == "&" { PATH_PARAMETERS } else { entry }.split_whitespace();
        let mut declarations: Vec<ParameterDeclaration> = Vec::new();
        for declaration in self.parameters.split_whitespace().flat_map(expand_entry).map(ParameterDeclaration) {
            if declarations.iter().all(|earlier| earlier.get_name() != declaration.get_name()) {
                declarations.push(declaration);
            }
        }
        declarations
    }

    /// Binds `arguments` by name, by unique prefix of a name, or by position.
    pub(super) fn bind_arguments(&self, arguments: &[ArgumentValue]) -> BoundParameters {
        let declarations = self.get_declarations();
        let mut bound = BoundParameters::default();
        let mut positional = Vec::new();
        let mut arguments = arguments.iter().cloned().peekable();
        while let Some(argument) = arguments.next() {
            let ArgumentValue::Parameter(name, attached) = argument else {
                positional.push(argument.into_values());
                continue;
            };
            match find_declaration(&declarations, &name) {
                Some(declaration) if declaration.0.ends_with(['#', '=']) => {
                    let values = attached.or_else(|| Some(arguments.next_if(ArgumentValue::is_value)?.into_values()));
                    bound.has_unknown_parameter |= values.is_none();
                    bound.entries.push((declaration.get_name(), Some(values.unwrap_or_default())));
                }
                Some(declaration) => {
                    // A switch with an unknown value has the state in which the cmdlet changes more files.
                    let name = declaration.get_name();
                    if attached.is_none_or(|values| to_bool(&values).unwrap_or(name != "WhatIf")) {
                        bound.entries.push((name, None));
                    }
                }
                None => bound.has_unknown_parameter = true,
            }
        }
        let has_literal_path = bound.has_parameter("LiteralPath");
        let mut free_names: Vec<_> = declarations
            .iter()
            .filter(|declaration| declaration.0.ends_with('#'))
            .map(|declaration| declaration.get_name())
            .collect();
        free_names
            .retain(|name| !(bound.has_parameter(name) || has_literal_path && matches!(*name, "Path" | "FilePath")));
        for (index, values) in positional.into_iter().enumerate() {
            if let Some(name) = free_names.get(index) {
                bound.entries.push((name, Some(values)));
                continue;
            }
            bound.excess_argument_count += 1;
            if let Some((_, Some(last_values))) = bound.entries.last_mut().filter(|_| !free_names.is_empty()) {
                last_values.extend(values);
            }
        }
        bound
    }
}

/// Returns the parameter that `name` spells or abbreviates. A cmdlet's own parameters precede the common ones.
fn find_declaration(declarations: &[ParameterDeclaration], name: &str) -> Option<ParameterDeclaration> {
    let common: Vec<_> = COMMON_PARAMETERS.split_whitespace().map(ParameterDeclaration).collect();
    let is_exact =
        |declaration: &&ParameterDeclaration| declaration.get_spellings().any(|known| known.eq_ignore_ascii_case(name));
    if let Some(declaration) = declarations.iter().chain(&common).find(is_exact) {
        return Some(*declaration);
    }
    let has_prefix = |known: &str| known.get(..name.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(name));
    for list in [declarations, &common] {
        let mut matches = list.iter().filter(|declaration| declaration.get_spellings().any(has_prefix));
        if let Some(declaration) = matches.next() {
            return matches.next().is_none().then_some(*declaration);
        }
    }
    None
}
