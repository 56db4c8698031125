function __unspool_offers
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    $program --complete $words[2..] "$typed" 2>/dev/null
end

complete -c unspool -n '__unspool_offers | string length -q' -f -a '(__unspool_offers)'
