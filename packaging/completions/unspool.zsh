#compdef unspool

local -a offers
offers=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
if (($#offers)); then
	offers=(${offers/%$'\t'})
	offers=(${offers/$'\t'/:})
	_describe unspool offers
else
	_files
fi
