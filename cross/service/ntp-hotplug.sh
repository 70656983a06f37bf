# Tells rota that ntpd has synchronised the clock. Stratum 16 means that it has not.
case $ACTION:${stratum-} in
stratum:16 | periodic:16) ;;
step:* | stratum:* | periodic:*) touch /var/run/rota-clock-synced ;;
esac
