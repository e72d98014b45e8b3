// Users' text as single words of a Bash command.

def quote(text) {
    // A staged path prints with Nextflow's own escapes, which quoting would double.
    return (text instanceof Path) ? text.toStringEscape() : "'" + text.toString().replace("'", "'\\''") + "'"
}

def words(texts) {
    return texts.collect { text -> quote(text) }.join(' ')
}

// `--name=value` for each entry. Null or false gives nothing, true a bare flag, and a list one option for each item.
def flags(values) {
    def options = values.collectMany { name, value ->
        def flag = '--' + name.replace('_', '-')
        def items = ((value instanceof Collection) ? value.toList() : [value]).findAll { item -> item != null && !((item instanceof Boolean) && !item) }
        items.collect { item -> (item instanceof Boolean) ? flag : "${flag}=${quote(item)}" }
    }
    return options.join(' ')
}
