//! Turns clang's IR for a GPU into IR for this CPU, whose GPU instructions call the mock driver.

/// Splits at the commas outside all brackets.
fn parameters(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_gap = |c| {
        depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
        c == ',' && depth == 0
    };
    list.split(is_gap).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// `NAME.launch` calls a kernel with its arguments as CUDA has them: as an array of their addresses.
fn launcher(definition: &str) -> String {
    let (name, rest) = definition.split_once('@').unwrap().1.split_once('(').unwrap();
    let (mut body, mut arguments) = (String::new(), Vec::new());
    for (n, parameter) in parameters(rest.rsplit_once(')').unwrap().0).into_iter().enumerate() {
        let declared = parameter.rsplit_once(' ').unwrap().0;
        body += &format!("  %at{n} = getelementptr ptr, ptr %all, i64 {n}\n");
        body += &format!("  %p{n} = load ptr, ptr %at{n}\n");
        if declared.contains("byval") {
            arguments.push(format!("{declared} %p{n}"));
        } else {
            let ty = declared.split(' ').next().unwrap();
            body += &format!("  %v{n} = load {ty}, ptr %p{n}, align 1\n");
            arguments.push(format!("{declared} %v{n}"));
        }
    }
    let call = format!("call void @{name}({})", arguments.join(", "));
    format!("define void @{name}.launch(ptr %all) {{\n{body}  {call}\n  ret void\n}}\n")
}

fn with_mock_calls(line: &str) -> String {
    match line.split_once("@llvm.nvvm.") {
        Some((before, rest)) => {
            let (name, after) = rest.split_once('(').unwrap();
            format!("{before}@mock_{}({after}", name.replace('.', "_"))
        }
        None => line
            .replace("@llvm.trap", "@mock_trap")
            .replace("@vprintf", "@mock_vprintf")
            .replace("asm sideeffect \"exit;\", \"~{memory}\"", "@mock_exit"),
    }
}

pub fn retarget(ir: &str) -> String {
    let mut out = String::from("declare void @mock_exit()\n");
    let kept =
        ir.lines().filter(|line| !line.starts_with("target ") && !line.starts_with("source_"));
    for line in kept {
        if line.contains(" ptx_kernel ") {
            out += &launcher(line);
        }
        let line = match line.split_once(" = ").filter(|_| line.starts_with("attributes ")) {
            Some((group, _)) => format!("{group} = {{ nounwind }}"),
            None => with_mock_calls(line).replace(" ptx_kernel ", " ").replace(" dso_local ", " "),
        };
        out += &(line + "\n");
    }
    out
}
