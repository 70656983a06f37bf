//! As much of Markdown as the docs use.

pub enum Block<'a> {
    Heading(usize, &'a str),
    Paragraph(String),
    Bullet(String),
    Code {
        language: &'a str,
        text: String,
    },
    /// The first row is the header.
    Table(Vec<Vec<String>>),
}

pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut lines = page.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some((margin, language)) =
            line.split_once("```").filter(|(margin, _)| margin.trim().is_empty())
        {
            let inside = lines.by_ref().take_while(|line| line.trim() != "```");
            let text =
                inside.map(|line| line.strip_prefix(margin).unwrap_or(line).to_owned() + "\n");
            blocks.push(Block::Code { language, text: text.collect() });
        } else if let Some((marks, title)) = line.split_once(' ').filter(|_| line.starts_with('#'))
        {
            blocks.push(Block::Heading(marks.len(), title));
        } else if line.starts_with('|') {
            let rest = std::iter::from_fn(|| lines.next_if(|line| line.starts_with('|')));
            blocks.push(Block::Table([line].into_iter().chain(rest.skip(1)).map(cells).collect()));
        } else if !line.is_empty() && !line.starts_with("<!--") {
            let mut text = line.to_owned();
            let goes_on = |line: &&str| {
                !line.is_empty()
                    && !["- ", "<!--", "```"].iter().any(|mark| line.trim().starts_with(mark))
            };
            while let Some(more) = lines.next_if(goes_on) {
                text = format!("{text} {}", more.trim());
            }
            blocks.push(match text.strip_prefix("- ") {
                Some(item) => Block::Bullet(item.into()),
                None => Block::Paragraph(text),
            });
        }
    }
    blocks
}

fn cells(row: &str) -> Vec<String> {
    let inner = row.strip_prefix('|').and_then(|row| row.strip_suffix('|')).unwrap_or(row);
    let inner = inner.replace("\\|", "\0");
    inner.split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
}
